#include "gpu_backend/tiles/dots/dots_tiling.hpp"

#include <algorithm>

#include "gpu_backend/codegen/dot_routine.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/four_bits.hpp"

namespace infer {
namespace {

constexpr int64_t kWarpPairs = kWorkers / 64;

/// The fewest units in a tile with which all the products of this left operand make whole waves, as they run together.
/// Up to the `held_units` that fit its registers, it takes more, so that the other groups can load the next layer's.
int64_t units_in_tile(const Graph& graph, ValueId product, int64_t held_units, int64_t most_units, int64_t groups) {
  std::vector<int64_t> units;
  int64_t total = 0;
  for (const ValueId sibling : products_of_same_rows(graph, product)) {
    const Node& node = graph[sibling];
    if (graph[node.inputs[1]].is_constant)
      total += units.emplace_back(ceil_div(node.shape.back().typical(), kUnitColumns));
  }
  const int64_t room = ceil_div(total, most_units * groups) * groups;
  // Less than half, since a gate and its values often need more.
  const int64_t share = std::max<int64_t>(groups * 2 / 5, 1);
  const int64_t least = std::max(ceil_div(total, room), std::min(ceil_div(total, share), held_units));
  for (int64_t size = least; size < most_units; ++size) {
    int64_t tiles = 0;
    for (const int64_t count : units) tiles += ceil_div(count, size);
    if (tiles <= room) return size;
  }
  return most_units;
}

/// Two rounds fill the registers, at four for a piece.
int64_t pieces_in_round(const DeviceInfo& device) { return architecture_of(device).scratch.registers / 2 / 4; }

/// Codes are multiplied two units at a time.
int64_t units_together(const DotsTiling& tiling) { return tiling.is_packed ? 2 : 1; }

std::optional<DotsTiling> in_parts(DotsTiling tiling, int64_t parts, const Graph& graph, ValueId product,
                                   const DeviceInfo& device) {
  constexpr int64_t kSpareBytes = 1024;
  const int64_t pieces = pieces_in_round(device);
  const int64_t together = units_together(tiling);
  tiling.parts = parts;
  tiling.turns = ceil_div(tiling.runs, parts * kRunsInTurn);
  const int64_t run_words = tiling.is_packed ? tiling.padded_runs() + 8 : 0;
  const int64_t left_bytes = tiling.rows * (tiling.padded_steps() * 2 + run_words * 4);
  const int64_t column_bytes = (parts * kWarpPairs * tiling.rows + run_words) * 4;
  const int64_t room =
      (architecture_of(device).scratch.bytes - kSpareBytes - left_bytes) / (kUnitColumns * column_bytes);
  if (room < together) return std::nullopt;
  // A unit's sums take as many registers as a piece. The last round has room for all its units.
  const int64_t most_in_round = std::min({pieces / tiling.turns, pieces / 2, room}) / together * together;
  // Codes count as halves, since they take as long to multiply.
  const int64_t held_units = 2 * pieces * kRunsInTurn * kEighth / tiling.padded_steps();
  tiling.tile_units = units_in_tile(graph, product, held_units, room - most_in_round + 1, tile_groups(device));
  const int64_t rounds = round_up(ceil_div(tiling.tile_units, most_in_round), parts % 2 == 0 ? 1 : 2);
  tiling.units = round_up(ceil_div(tiling.tile_units, rounds), together);
  return tiling;
}

}  // namespace

std::optional<DotsTiling> tile_dots(const Graph& graph, ValueId product, int64_t rows, const DeviceInfo& device) {
  // Below this, most warps would have no piece.
  constexpr int64_t kLeastDepth = 128;
  const int64_t depth = Contraction(graph, product).depth();
  DotsTiling tiling{.is_packed = packed_weights(graph, product).has_value(), .rows = rows};
  if (graph[product].precision != Precision::F16 || depth < kLeastDepth || depth % tiling.run_steps() != 0)
    return std::nullopt;
  if (tiling.is_packed && !has_blocks_of(graph, product, static_cast<int>(tiling.run_steps()))) return std::nullopt;
  tiling.runs = depth / tiling.run_steps();

  const int64_t parts = ceil_div(tiling.runs, pieces_in_round(device) / units_together(tiling) * kRunsInTurn);
  const std::optional<DotsTiling> whole = in_parts(tiling, parts, graph, product, device);
  if (!whole || parts > 1 || tiling.is_packed || whole->turns % 2 != 0) return whole;
  // Where the registers hold all of a tile, two rounds of half the depth read the left operand only once.
  const std::optional<DotsTiling> halved = in_parts(tiling, 2, graph, product, device);
  return halved && halved->rounds() == 2 ? halved : whole;
}

}  // namespace infer
