#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "gpu_backend/runtime/constants.hpp"
#include "gpu_backend/runtime/grid_program.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "gpu_backend/tiles/machine/tile_machine.hpp"

namespace infer {

/// What the plans of one model have put on one device.
struct LoadedParts {
  std::mutex mutex;  ///< Held while a plan loads.
  KernelLibrary kernels;
  TileLibrary tile_programs;
  ConstantPool constants;
};

/// A plan's built kernels and its constants. It never changes, so threads share it.
class LoadedPlan {
 public:
  /// Takes from `parts` what earlier plans left there, and adds the rest. The caller holds their mutex.
  LoadedPlan(Device device, std::shared_ptr<const Plan> plan, LoadedParts& parts);
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;

  const Device& device() const { return device_; }
  const Plan& plan() const { return *plan_; }
  const GridProgram& program() const { return program_; }
  const Constants& constants() const { return constants_; }
  /// Nothing, if no step is made of tiles.
  const std::optional<LoadedTiles>& tiles() const { return tiles_; }

 private:
  void load_constants(ConstantPool& pool);

  Device device_;
  std::shared_ptr<const Plan> plan_;
  GridProgram program_;
  Constants constants_;
  std::optional<LoadedTiles> tiles_;
};

}  // namespace infer
