#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu_backend/device_tensor.hpp"
#include "gpu_backend/driver/context.hpp"

namespace infer {

/// An input's or an output's place on the device.
struct DevicePort {
  Location location;
  DataType type;
  Shape shape;
  bool is_small;  ///< It lies in the buffer of small ports: see MemoryLayout.

  int64_t bytes() const { return element_count(shape) * size_of(type); }
};

/// The copies into and out of one run context.
class Transfer {
 public:
  Transfer(Context& context, cl::Buffer small_ports, int64_t small_bytes, std::vector<DevicePort> inputs,
           std::vector<DevicePort> outputs);

  const std::vector<DevicePort>& inputs() const { return inputs_; }
  const std::vector<DevicePort>& outputs() const { return outputs_; }

  /// Queues the inputs' way to their places. They must last until `fetch` returns.
  void send(const cl::CommandQueue& queue, std::span<const AnyTensor> inputs);

  struct Fetched {
    uint32_t status;
    std::vector<AnyTensor> outputs;
  };
  /// Waits for the queue. The outputs for which `stays` is set remain where they are, and hold on to `lender`.
  Fetched fetch(const cl::CommandQueue& queue, const std::vector<bool>& stays, const Device& device,
                const std::shared_ptr<const void>& lender);

  /// After a failure: waits until the device has let go of the host's memory.
  void abandon(const cl::CommandQueue& queue) noexcept;

 private:
  void send_small(const cl::CommandQueue& queue, std::span<const AnyTensor> inputs);

  Context& context_;
  cl::Buffer small_ports_;
  std::shared_ptr<std::byte> mirror_;  ///< Of that buffer, on the host.
  std::vector<DevicePort> inputs_;
  std::vector<DevicePort> outputs_;
  /// For each input, the tensor on the device that it is still a copy of.
  std::vector<std::weak_ptr<const Placement>> originals_;
  // Host memory that queued copies read and write.
  std::vector<std::shared_ptr<const void>> staging_;
  std::vector<std::shared_ptr<std::byte>> landings_;
};

}  // namespace infer
