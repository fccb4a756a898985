#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "gpu_backend/runtime/loaded_plan.hpp"
#include "gpu_backend/runtime/memory_layout.hpp"
#include "gpu_backend/runtime/placement.hpp"
#include "gpu_backend/runtime/transfer.hpp"
#include "gpu_backend/tiles/machine/tile_machine.hpp"

namespace infer {

/// All that an inference changes: working memory, kernels with their arguments, and staging. It serves one inference
/// at a time, which replays a flat list of launches.
class RunContext {
 public:
  /// For each input, where it lies if it is resident, and else null. Empty if none is.
  using Residents = std::vector<std::shared_ptr<const Placement>>;

  RunContext(std::shared_ptr<const LoadedPlan> loaded, Residents residents, SymbolValues values);

  /// Makes it ready for these sizes, which must pass the plan's guards. Its memory only ever grows. After a failure it
  /// is of no use.
  void bind(SymbolValues values);
  /// After the driver has moved one.
  void find_buffers_again();

  const Residents& residents() const { return residents_; }
  Transfer& transfer() { return *transfer_; }
  const cl::Buffer& status() const { return buffers_[MemoryLayout::kSmallPorts]; }

  /// Queues the kernels of one inference. With `shares_launches`, neighbouring layers share one where they can.
  void enqueue(const cl::CommandQueue& queue, bool shares_launches);
  /// The same with a launch for each layer, and their events.
  std::vector<cl::Event> enqueue_with_events(const cl::CommandQueue& queue);
  void clear_status(const cl::CommandQueue& queue) const;
  /// Fills the arenas with NaNs.
  void poison(const cl::CommandQueue& queue) const;

  int64_t launches(bool shares_launches) const;
  /// With those of the constants.
  int64_t device_bytes() const;
  int64_t constant_bytes() const { return memory_.constant_bytes; }

 private:
  struct TileLaunch {
    int first_layer;
    int end_layer;
  };
  using Launch = std::variant<GridLaunch, TileLaunch>;

  /// Says whether the values have moved.
  bool make_room();
  void allocate();
  void set_places();
  /// The layer after the last one of the launch that starts at `first`.
  size_t end_of_launch(size_t first, bool shares_launches) const;
  Location locate(ValueId value) const;
  std::vector<DevicePort> place(const std::vector<Port>& ports) const;
  void enqueue(const Launch& launch, const cl::CommandQueue& queue, cl::Event* event);

  std::shared_ptr<const LoadedPlan> loaded_;
  const Plan& plan_;
  Context& context_;
  Residents residents_;
  std::vector<int64_t> values_;  ///< Of the symbols.
  std::vector<int64_t> room_;    ///< The bytes that `memory_` gives each value.
  MemoryLayout memory_;
  std::vector<cl::Buffer> buffers_;
  std::optional<TileMachine> tile_machine_;
  std::vector<Launch> launches_;  ///< One for each layer.
  std::optional<Transfer> transfer_;
};

}  // namespace infer
