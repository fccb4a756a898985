#include <algorithm>

#include "embedded/routine_tile.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/codegen/routine.hpp"
#include "graph/analysis/contraction.hpp"
#include "gpu_backend/hopper/families.hpp"

namespace infer {
namespace {

/// With only eight warps on a multiprocessor, each needs many loads in flight to keep memory busy.
Routine busy_routine(const Problem& problem) {
  constexpr int64_t kWantedLoads = 32;
  Routine single = elementwise_routine(problem.graph, problem.region);
  const int64_t loads = std::max<int64_t>(std::ssize(single.accesses) - 1, 1);
  const int64_t runs = std::min({kWantedLoads / loads, single.items / (kWorkers * problem.device.compute_units), int64_t{4}});
  return runs > 1 ? elementwise_routine(problem.graph, problem.region, runs, kWorkers) : single;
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
    const int64_t end = std::min(first + size, routine.items);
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
  if (!has_tile_machine(device, options) || root.precision == Precision::F32 || root.is_constant || root.storage.layout.size(root.shape) >= int64_t{1} << 30) {
    return {};
  }
  Configuration plain{.name = "tiles plain", .generate = [](const Problem& ready) {
                              return as_tiles(ready, busy_routine(ready));
                            }};
  if (!region.products.empty()) {
    const bool is_depthwise = region.products.size() == 1 && Contraction(graph, region.products[0]).columns() == 1 && graph[region.products[0]].is<Conv>();
    if (!is_depthwise) return {};
    plain.weights = weights_by_step(graph, region.products[0], 8);
  }
  if (!reduces_rows(graph, region) || suits_elementwise(graph, region)) return {plain};
  if (!reduces_floats(graph, region)) return {};
  return {{.name = "tiles rows", .generate = [](const Problem& ready) {
             return as_tiles(ready, row_routine(ready.graph, ready.region, 32, Exchange::Shuffles));
           }}};
}

}  // namespace infer
