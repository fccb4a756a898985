#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "gpu_backend/device.hpp"
#include "gpu_backend/driver/buffer_pool.hpp"
#include "gpu_backend/driver/copy_threads.hpp"
#include "gpu_backend/driver/opencl.hpp"
#include "gpu_backend/driver/pinned_pool.hpp"
#include "gpu_backend/driver/program_cache.hpp"
#include "gpu_backend/driver/queue_pool.hpp"

namespace infer {

/// Where a value lies on the device.
struct Location {
  cl::Buffer buffer;
  int64_t offset = 0;
};

/// An open device. Any thread may use it.
class Context {
 public:
  Context(DeviceInfo info, const cl::Device& device, ProgramCache cache);

  const DeviceInfo& info() const { return info_; }
  const cl::Device& device() const { return device_; }
  /// For loading and timing. Inferences take theirs from `queues`.
  const cl::CommandQueue& queue() const { return queue_; }
  QueuePool& queues() { return queues_; }
  /// A new queue, whose events carry times. It is slower to launch on, and not ordered with the first.
  cl::CommandQueue profiling_queue() const;

  cl::Buffer allocate(int64_t bytes) const;
  cl::Buffer upload(std::span<const std::byte> bytes) const;
  /// Room for each of these sizes, in as few buffers as the device allows.
  std::vector<Location> allocate_together(std::span<const int64_t> sizes) const;
  /// Queues a copy at the link's speed. The bytes and the result must last until the queue has finished.
  std::shared_ptr<const void> send(const cl::CommandQueue& queue, std::span<const std::byte> bytes, const Location& to);

  const ProgramCache& cache() const { return cache_; }
  BufferPool& spare_buffers() { return spare_buffers_; }
  PinnedPool& pinned() const { return *pinned_; }

  /// Turns the binary that a source builds to into the one that is to be loaded.
  using Patch = std::function<std::string(std::string)>;
  /// Takes a recent program, or the binary from the cache, or else builds the source and stores it there.
  cl::Program build(const std::string& source, const Patch& patch = {}) const;
  /// See Device.
  Device::Answers answer_once(const std::string& question, const std::set<std::string>& subjects,
                              const Device::Inquiry& find_out);

 private:
  std::string key_of(const std::string& text) const;
  cl::Program load(const std::string& key, const std::string& source, const Patch& patch) const;
  cl::Program compiled(cl::Program program) const;
  cl::Program from_binary(const std::string& binary) const;

  DeviceInfo info_;
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  QueuePool queues_;
  BufferPool spare_buffers_;
  std::shared_ptr<PinnedPool> pinned_;
  CopyThreads copy_threads_;
  ProgramCache cache_;
  std::mutex answers_mutex_;
  std::map<std::string, Device::Answers> answers_;  ///< By question.
  mutable std::mutex compiler_mutex_;
  mutable std::mutex recent_mutex_;
  mutable std::list<std::pair<std::string, cl::Program>> recent_;  ///< By the hash of their key, the latest first.
};

}  // namespace infer
