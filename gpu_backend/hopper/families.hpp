#pragma once

#include <optional>

#include "gpu_backend/configuration.hpp"

// The kernel families whose work is tiles of the tile machine. They need Hopper, and a reduced precision.

namespace infer {

/// What a KernelFailure calls their program.
inline constexpr const char* kTileMachineName = "wgmma";

inline bool has_tile_machine(const DeviceInfo& device, const KernelOptions& options) {
  return device.cuda_capability == 90 && !options.portable;
}

/// Implicit GEMM on the tensor cores, fed by the copy engine.
std::vector<Configuration> product_tiles(const Problem& problem);
/// What that family needs of a product's operands; nothing, if it would not accept the product anyway.
std::optional<Target::Preference> product_tile_preference(const Graph& graph, ValueId product,
                                                          const DeviceInfo& device);

/// Attention in one tile, for heads of up to 64 features.
std::vector<Configuration> attention_tiles(const Problem& problem);
bool suits_attention_tiles(const Graph& graph, const Attention& attention);

/// Routines, so that pooling, norms and reorders do not break up a launch.
std::vector<Configuration> routine_tiles(const Problem& problem);

}  // namespace infer
