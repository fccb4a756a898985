#pragma once

#include <optional>
#include <string_view>

#include "gpu_backend/configuration.hpp"
#include "gpu_backend/tiles/machine/architecture.hpp"

// The kernel families whose work is tiles of the tile machine. They need NVIDIA's tensor cores, and a reduced
// precision.

namespace infer {

inline bool has_tile_machine(const DeviceInfo& device, const KernelOptions& options) {
  return has_ptx(device, options) && device.runs_tiles;
}

/// What runs once, on constants, has a launch of its own.
inline bool may_be_tiles(const Problem& problem) {
  return has_tile_machine(problem.device, problem.options) && !problem.graph[problem.region.root].is_constant;
}

const Architecture& architecture_of(const DeviceInfo& device);
/// How many tiles run at a time.
inline int64_t tile_groups(const DeviceInfo& device) {
  // Turing's 64 KB of local memory hold only one.
  return device.compute_units * (device.cuda_capability < 80 ? 1 : architecture_of(device).groups_on_multiprocessor);
}

/// Implicit GEMM on the tensor cores.
std::vector<Configuration> product_tiles(const Problem& problem);
/// What that family or strips need of a product's operands; nothing, if neither would accept the product anyway.
std::optional<Target::Preference> product_tile_preference(const Graph& graph, ValueId product,
                                                          const DeviceInfo& device);
/// Why the former would not. Empty if it would.
std::string_view product_tile_objection(const Graph& graph, ValueId product, const DeviceInfo& device);
/// As Target::sums_rows.
bool product_tiles_sum_rows(const Graph& graph, ValueId product, const DeviceInfo& device);
/// As Target::may_read_parts.
bool product_tiles_read_parts(const Graph& graph, ValueId product, const DeviceInfo& device);
/// As Target::holds_partners.
bool product_tiles_hold_partners(const Graph& graph, ValueId product, int64_t distance, const DeviceInfo& device);
/// As Target::moment_columns, for a product that does, in the configuration of that name.
int64_t moment_columns_of_tiles(const Problem& problem, const std::string& configuration);
/// That of a product's weights where plans for all sizes read one copy, if the device's other tiles can read it too.
std::optional<Layout> shared_weight_layout(const Graph& graph, ValueId product, const DeviceInfo& device);

/// A depthwise convolution of halves, without the tensor cores.
std::vector<Configuration> strip_tiles(const Problem& problem);
bool suits_strip_tiles(const Graph& graph, ValueId product);

/// A product with a few rows, which streams its weights and can compute its left operand on the way, norms included.
std::vector<Configuration> dots_tiles(const Problem& problem);
bool suits_dots_tiles(const Graph& graph, ValueId product, const DeviceInfo& device, const KernelOptions& options);
/// The same for the smallest sizes of a product whose rows are open, if they can read its weights as those lie.
std::vector<TileLayer::StandIn> dots_stand_ins(const Problem& problem);

/// Attention with a query or two, which shares out the keys and can compute all its operands on the way.
std::vector<Configuration> queries_tiles(const Problem& problem);
bool has_few_queries(const Graph& graph, const Attention& attention);

/// Attention in one tile.
std::vector<Configuration> attention_tiles(const Problem& problem);
/// Whether it suits them, or would with its heads padded to a multiple of `kHeadMultiple` features.
bool fits_attention_tiles(const Graph& graph, const Attention& attention, const DeviceInfo& device);
inline constexpr int64_t kHeadMultiple = 8;
bool suits_attention_tiles(const Graph& graph, const Attention& attention, const DeviceInfo& device);
inline std::string attention_name(const DeviceInfo& device) {
  return std::string(architecture_of(device).name) + " attention";
}

/// A recurrence whose weights stay in registers. Its tiles wait for each other, and so time out where the device does
/// not run them together.
std::vector<Configuration> recurrence_tiles(const Problem& problem);
/// They take a layer's units in blocks of this many.
inline constexpr int64_t kUnitMultiple = 8;
inline constexpr const char* kResidentRecurrenceName = "tiles resident";

/// An instance or a group norm in one layer. Its tiles wait for each other too.
std::vector<Configuration> norm_tiles(const Problem& problem);
bool suits_norm_tiles(const Graph& graph, const ImageNorm& norm, const DeviceInfo& device);
inline constexpr const char* kNormTilesName = "tiles norm";

/// Whether the tiles of this configuration wait for each other.
inline bool has_teams(std::string_view name) { return name == kResidentRecurrenceName || name == kNormTilesName; }

/// Routines, so that pooling, norms and reorders do not break up a launch.
std::vector<Configuration> routine_tiles(const Problem& problem);
inline constexpr const char* kPlainTilesName = "tiles plain";

}  // namespace infer
