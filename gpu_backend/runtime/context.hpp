#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "gpu_backend/device.hpp"
#include "gpu_backend/runtime/opencl.hpp"
#include "gpu_backend/runtime/program_cache.hpp"

namespace infer {

/// Where a value lies on the device.
struct Location {
  cl::Buffer buffer;
  int64_t offset = 0;
};

/// An open device with its queue, on which commands run in order.
class Context {
 public:
  Context(DeviceInfo info, const cl::Device& device, ProgramCache cache);

  const DeviceInfo& info() const { return info_; }
  const cl::Device& device() const { return device_; }
  const cl::CommandQueue& queue() const { return queue_; }
  /// For copies that run beside the work of the first.
  const cl::CommandQueue& copy_queue() const { return copy_queue_; }
  /// A new queue, whose events carry times. It is slower to launch on, and not ordered with the first.
  cl::CommandQueue profiling_queue() const;

  cl::Buffer allocate(int64_t bytes) const;
  /// Host memory that the device can reach by itself.
  std::shared_ptr<std::byte> allocate_pinned(int64_t bytes) const;
  cl::Buffer upload(std::span<const std::byte> bytes) const;

  /// Turns the binary that a source builds to into the one that is to be loaded.
  using Patch = std::function<std::string(std::string)>;
  /// Takes the binary from the cache, or else builds the source and stores it there.
  cl::Program build(const std::string& source, const Patch& patch = {}) const;

 private:
  cl::Program compiled(cl::Program program) const;
  cl::Program from_binary(const std::string& binary) const;

  DeviceInfo info_;
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  cl::CommandQueue copy_queue_;
  ProgramCache cache_;
};

}  // namespace infer
