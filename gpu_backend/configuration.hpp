#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gpu_backend/codegen/snippet.hpp"
#include "gpu_backend/selector.hpp"
#include "gpu_backend/tiles/machine/tile_layer.hpp"

namespace infer {

/// A region as a launch of its own. The snippet defines `__kernel void OWN(run)(KERNEL_PARAMETERS)`.
struct GridKernel {
  Snippet snippet;
  Extent groups = 1;
  int64_t group_size = 1;
  Extent rounds = 1;  ///< It is launched this many times, and `get_global_id(1)` counts them.
};

using Kernel = std::variant<GridKernel, TileLayer>;

/// What a kernel family is asked to run, and on what.
struct Problem {
  const Graph& graph;
  const Region& region;
  const DeviceInfo& device;
  const KernelOptions& options;
};

/// One way to run a region.
struct Configuration {
  std::string name;  ///< The family's, then what sets this one apart.
  /// The storage that constant weights are to have.
  std::optional<Storage> weights;
  /// It cannot read them in any other.
  std::optional<Storage> second_weights;  ///< Those of a twin, a tail or a filter.
  bool needs_weights = false;
  /// The form in which factors are multiplied.
  Precision arithmetic = Precision::F32;
  /// It seldom wins, so it comes after the other families' configurations.
  bool is_long_shot = false;
  /// Called once the weights have been reordered.
  std::function<Kernel(const Problem&)> generate;
};

/// A kernel family lists its configurations for a problem, best guess first, and none if it does not accept it.
/// The list must not depend on how the weights are stored.
using Family = std::vector<Configuration> (*)(const Problem&);

inline bool may_use_tensor_cores(const Node& product) {
  const bool is_narrowed =
      product.precision != Precision::F32 && (product.type == DataType::F32 || product.type == DataType::F16);
  return is_narrowed || product.precision == Precision::Int8;
}

/// Whether kernels may use the instructions of NVIDIA's Turing and later GPUs.
inline bool has_ptx(const DeviceInfo& device, const KernelOptions& options) {
  return device.cuda_capability >= 75 && !options.portable;
}
/// What is stored as a half need be computed no closer.
inline FunctionAccuracy accuracy_for(const Problem& problem) {
  const Node& root = problem.graph[problem.region.root];
  const bool is_narrowed = root.type == DataType::F32 && root.storage.type == DataType::F16 && !root.is_constant;
  return is_narrowed && has_ptx(problem.device, problem.options) ? FunctionAccuracy::OfHalves : FunctionAccuracy::Full;
}
/// What `prelude` takes.
inline int ptx_capability(const DeviceInfo& device, const KernelOptions& options) {
  return has_ptx(device, options) ? device.cuda_capability : 0;
}

}  // namespace infer
