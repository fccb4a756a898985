#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "gpu_backend/hopper/machine/tile_machine.hpp"
#include "gpu_backend/runtime/loaded_plan.hpp"
#include "gpu_backend/runtime/placement.hpp"
#include "gpu_backend/runtime/transfer.hpp"

namespace infer {

/// All that an inference changes: working memory, kernels with their arguments, and staging. It serves one inference
/// at a time, which replays a flat list of launches.
class RunContext {
 public:
  /// For each input, where it lies if it is resident, and else null. Empty if none is.
  using Residents = std::vector<std::shared_ptr<const Placement>>;

  RunContext(std::shared_ptr<const LoadedPlan> loaded, Residents residents);

  const Residents& residents() const { return residents_; }
  Transfer& transfer() { return *transfer_; }

  /// Queues the kernels of one inference. With `shares_launches`, neighbouring layers share one where they can.
  void enqueue(const cl::CommandQueue& queue, bool shares_launches);
  /// The same with a launch for each layer, and their events.
  std::vector<cl::Event> enqueue_with_events(const cl::CommandQueue& queue);
  void clear_status(const cl::CommandQueue& queue) const;
  /// Fills the arenas with NaNs.
  void poison(const cl::CommandQueue& queue) const;

  int64_t launches(bool shares_launches) const { return std::ssize(shares_launches ? joined_ : separate_); }
  /// With those of the constants.
  int64_t device_bytes() const;

 private:
  struct TileLaunch {
    int first_layer;
    int end_layer;
  };
  using Launch = std::variant<GridLaunch, TileLaunch>;

  /// Makes all that depends on sizes or addresses.
  void bind();
  void join_launches();
  Location locate(ValueId value) const;
  std::vector<DevicePort> place(const std::vector<Port>& ports) const;
  const cl::Buffer& status() const { return buffers_[MemoryLayout::kSmallPorts]; }
  void enqueue(const Launch& launch, const cl::CommandQueue& queue, cl::Event* event);

  std::shared_ptr<const LoadedPlan> loaded_;
  const Plan& plan_;
  Context& context_;
  Residents residents_;
  std::vector<cl::Buffer> buffers_;
  std::optional<TileMachine> tile_machine_;
  std::vector<Launch> separate_;  ///< One for each layer.
  std::vector<Launch> joined_;
  std::optional<Transfer> transfer_;
};

}  // namespace infer
