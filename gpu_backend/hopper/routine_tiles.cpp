#include <algorithm>

#include "embedded/routine_tile.hpp"

#include "gpu_backend/codegen/routine.hpp"

#include "gpu_backend/hopper/families.hpp"

namespace infer {
namespace {

/// The rings leave a multiprocessor little cache to hold loads in flight. Past this size, a launch of its own pays.
constexpr int64_t kMostElementwiseBytes = 4 << 20;
/// A longer row is better shared by a whole work-group than by a warp.
constexpr int64_t kLongestRow = 32 * kMostHeldElements;

/// Each round of rows waits for memory, so a row gets fewer lanes while that saves rounds and its lanes can hold it.
Routine busy_rows(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const Routine widest = row_routine(graph, region, 32, Exchange::Shuffles);
  int lanes = widest.lanes;
  while (lanes > 4 && widest.items * lanes > device.compute_units * kWorkers &&
         row_length(graph, region) * 2 <= lanes * kMostHeldElements) {
    lanes /= 2;
  }
  return lanes == widest.lanes ? widest : row_routine(graph, region, lanes, Exchange::Shuffles);
}

TileLayer as_tiles(const Problem& problem, Routine routine) {
  // Tiles are small enough to share out evenly, but no smaller, as each costs a wait and a report.
  constexpr int64_t kWaves = 3;
  constexpr int64_t kMostRounds = 8;
  const int64_t round = kWorkers / routine.lanes;
  const int64_t rounds = ceil_div(routine.items, round * problem.device.compute_units);
  const int64_t size = round * (rounds <= kMostRounds ? rounds : std::min(rounds / kWaves, kMostRounds));

  TileLayer layer{.snippet = std::move(routine.snippet)};
  take_pointers_from_layer(layer.snippet, problem.graph, problem.region);
  layer.snippet.text += kRoutineTileSource;
  for (int64_t first = 0; first < routine.items; first += size) {
    const int64_t end = std::min<int64_t>(first + size, routine.items);
    Tile& tile = layer.tiles.emplace_back();
    tile.record = {.x = static_cast<int32_t>(first), .y = static_cast<int32_t>(end)};
    add_accesses(tile.footprint, problem.graph, routine.accesses, std::array{Range{first, end - 1}});
  }
  return layer;
}

}  // namespace

std::vector<Configuration> routine_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const Node& root = graph[region.root];
  const bool is_reduced = std::ranges::any_of(
      region.members, [&](ValueId member) { return problem.graph[member].precision == Precision::Int8; });
  if (!has_tile_machine(device, options) || (root.precision == Precision::F32 && !is_reduced) || root.is_constant ||
      !region.products.empty() || root.storage.layout.size(root.shape) >= int64_t{1} << 30) {
    return {};
  }
  if (!reduces_rows(graph, region) || suits_elementwise(graph, region)) {
    if (work_of(graph, region).bytes > kMostElementwiseBytes) return {};
    return {{.name = "tiles plain", .generate = [](const Problem& ready) {
               return as_tiles(ready, elementwise_routine(ready.graph, ready.region));
             }}};
  }
  if (!reduces_floats(graph, region) || row_length(graph, region) > kLongestRow) return {};
  return {{.name = "tiles rows", .generate = [](const Problem& ready) { return as_tiles(ready, busy_rows(ready)); }}};
}

}  // namespace infer
