#include <algorithm>

#include "embedded/routine_record.hpp"
#include "embedded/routine_tile.hpp"
#include "gpu_backend/codegen/routine.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/routines/routine_plan.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/routines/routine_record.cl"
}  // namespace records

namespace {

/// The items whose loads a worker has in flight together.
constexpr int64_t kItemsAtOnce = 4;

/// The neighbouring elements of a row that a lane takes at once.
constexpr int64_t kLaneRun = 8;

constexpr RowSharing kWholeWarp{32, Exchange::Shuffles};

const auto kRoutineKind = std::make_shared<const TileKind>(TileKind{"routine", {kRoutineRecordSource}});

/// A group has few workers and little cache to hold loads in flight. With very many, it pays to break up the launch.
bool is_quicker_alone(const Graph& graph, const Region& region, int64_t multiprocessors) {
  constexpr int64_t kFewBytes = 32 << 10;
  constexpr int64_t kMostAccesses = 24 << 10;
  if (work_of(graph, region).bytes <= kFewBytes * multiprocessors) return false;
  const Routine routine = elementwise_routine(graph, region);
  const int64_t steps = region.reductions.empty() ? 0 : row_length(graph, region).typical();
  // Small operands, such as a norm's statistics, stay in the cache.
  const int64_t accesses = std::ranges::count_if(
      routine.accesses, [&](const Access& access) { return graph[access.value].stored_bytes().typical() > kFewBytes; });
  return routine.items.typical() * std::max(accesses, steps) > kMostAccesses * multiprocessors;
}

/// Whether a warp can share each of its rows.
bool suits_warps(const Graph& graph, const Region& region) {
  // A longer row is better shared by a whole work-group, unless one pass over it is quicker than a launch.
  constexpr int64_t kLongestRow = 32 * kMostHeldElements;
  constexpr int64_t kFewBytes = 1 << 16;
  const bool is_quick = region.reductions.size() == 1 && work_of(graph, region).bytes <= kFewBytes &&
                        element_count(graph[region.root].shape).typical() <= kLongestRow;
  return row_length(graph, region).typical() <= (is_quick ? kFewBytes : kLongestRow) &&
         std::ranges::none_of(region.reductions, [&](ValueId value) { return graph[value].type == DataType::F64; });
}

/// Each round of rows waits for memory, so a row gets fewer lanes while that saves rounds and its lanes can hold it.
RowSharing busy_sharing(const Problem& problem, const Routine& widest) {
  const auto& [graph, region, device, options] = problem;
  RowSharing sharing = kWholeWarp;
  const int64_t length = row_length(graph, region).typical();
  const auto takes_rounds = [&](int64_t lanes) {
    return widest.items.typical() * lanes > tile_groups(device) * kWorkers;
  };
  const auto halve_lanes = [&] {
    while (sharing.lanes > 4 && takes_rounds(sharing.lanes) &&
           length * widest.rows * 2 <= sharing.lanes * sharing.held_elements) {
      sharing.lanes /= 2;
    }
  };
  if (!stores_rows(graph, region) && region.reductions.size() == 1 && !region.inputs.empty()) {
    // A pooling only holds what it loads, as that is stored.
    const auto bytes = [&](ValueId input) { return problem.graph[input].stored_bytes().typical(); };
    const DataType type = graph[std::ranges::max(region.inputs, {}, bytes)].storage.type;
    sharing.held_elements = architecture_of(device).scratch.registers * 4 / size_of(type);
  }
  halve_lanes();
  if (stores_rows(graph, region)) {
    // All the registers make for long code, which pays where they leave a single round.
    if (takes_rounds(sharing.lanes) && !takes_rounds(sharing.lanes / 2)) {
      sharing.held_elements = architecture_of(device).scratch.registers;
      halve_lanes();
    }
    // Twice the lanes hold two rows in the same registers.
    while (sharing.lanes < 32 && length % (sharing.lanes * 2 * kLaneRun) == 0) {
      sharing.lanes *= 2;
      sharing.rows *= 2;
    }
  }
  return sharing;
}

Snippet work_function(const Problem& problem, const Routine& routine) {
  Snippet snippet = routine.snippet;
  take_pointers_from_layer(snippet, problem.graph, problem.region);
  snippet.define("ROUNDS", routine.items_at_once);
  snippet.text += kRoutineTileSource;
  return snippet;
}

RoutineItems items_of(const Graph& graph, const Routine& routine) {
  return {routine.items, routine.items_at_once * kWorkers / routine.lanes, routine.items_at_once,
          varying_accesses(graph, routine.accesses)};
}

TileLayer as_tiles(const Problem& problem, const Routine& routine, const Routine* for_few = nullptr) {
  TileLayer layer{.kind = kRoutineKind, .snippet = work_function(problem, routine)};
  RoutinePlan plan{.items = items_of(problem.graph, routine), .groups = tile_groups(problem.device)};
  if (for_few != nullptr) {
    layer.alternatives.push_back(work_function(problem, *for_few));
    plan.few = items_of(problem.graph, *for_few);
  }
  layer.plan = std::make_shared<const RoutinePlan>(std::move(plan));
  return layer;
}

TileLayer row_tiles(const Problem& problem) {
  const Routine widest = row_routine(problem.graph, problem.region, kWholeWarp);
  const RowSharing busy = busy_sharing(problem, widest);
  if (busy.lanes == kWholeWarp.lanes && busy.rows == 1) return as_tiles(problem, widest);
  const bool may_be_few = widest.items.range().low * widest.lanes <= tile_groups(problem.device) * kWorkers;
  return as_tiles(problem, row_routine(problem.graph, problem.region, busy), may_be_few ? &widest : nullptr);
}

TileLayer plain_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  // A group has too little cache to gather scattered elements from.
  if (const std::optional<Extent> stride = stride_of_reading(graph, region)) {
    const Routine patches = transposing_routine(graph, region, *stride);
    if (patches.items.typical() * 2 >= kWorkers * tile_groups(device)) return as_tiles(problem, patches);
  }
  const LaterItems later{.most = kItemsAtOnce,
                         .distance = kWorkers,
                         .busy_items = kWorkers * tile_groups(device),
                         .registers = architecture_of(device).scratch.registers};
  return as_tiles(problem, elementwise_routine(graph, region, accuracy_for(problem), later));
}

}  // namespace

void share_wave(TileLayer& first, TileLayer& second) {
  RoutinePlan one = *std::get<std::shared_ptr<const RoutinePlan>>(first.plan);
  RoutinePlan other = *std::get<std::shared_ptr<const RoutinePlan>>(second.plan);
  one.rounds_beside = ceil_div(other.items.count, other.items.round);
  other.rounds_beside = ceil_div(one.items.count, one.items.round);
  first.plan = std::make_shared<const RoutinePlan>(std::move(one));
  second.plan = std::make_shared<const RoutinePlan>(std::move(other));
}

TileSet cut_tiles(const RoutinePlan& plan, SymbolValues values) {
  // Tiles are small enough to share out evenly, but no smaller, as each costs a wait and a report.
  constexpr int64_t kWaves = 3;
  constexpr int64_t kMostRounds = 8;
  const bool has_few = plan.few && plan.few->count.at(values) <= plan.few->round * plan.groups;
  const RoutineItems& own = has_few ? *plan.few : plan.items;
  const int64_t items = own.count.at(values);
  const std::vector<Access> accesses = accesses_at(own.accesses, values);
  int64_t rounds = ceil_div(items, own.round * plan.groups);
  if (const int64_t beside = plan.rounds_beside.at(values); beside != 0 && plan.groups > 1) {
    // Each of the two layers may end in a short tile.
    const int64_t together = ceil_div(ceil_div(items, own.round) + beside, plan.groups - 1);
    if (together <= kMostRounds) rounds = together;
  }
  const int64_t size = own.round * (rounds <= kMostRounds ? rounds : std::min(rounds / kWaves, kMostRounds));

  TileSet set;
  if (has_few) set.alternative = 0;
  // Polling for another tile would empty the multiprocessor's cache, through which this one reads.
  records::Tile tile{.runs_alone = 1, .results = kOwnAccesses};
  for (int64_t first = 0; first < items; first += size) {
    const int64_t end = std::min(first + size, items);
    set_own(tile, records::RoutineTile{static_cast<uint32_t>(first), static_cast<uint32_t>(end)});
    set.tiles.push_back(tile);
    set.touch(accesses, std::vector(own.at_once, Range{first, end - 1}));
  }
  return set;
}

std::vector<Configuration> routine_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const Node& root = graph[region.root];
  const bool is_reduced = std::ranges::any_of(
      region.members, [&](ValueId member) { return problem.graph[member].precision == Precision::Int8; });
  if (!may_be_tiles(problem) || (root.precision == Precision::F32 && !is_reduced) || !region.products.empty() ||
      root.storage.layout.size(root.shape) >= int64_t{1} << 30) {
    return {};
  }
  if (!reduces_rows(graph, region) || suits_elementwise(graph, region)) {
    return {{.name = kPlainTilesName,
             .is_long_shot = is_quicker_alone(graph, region, device.compute_units),
             .generate = plain_tiles}};
  }
  if (!suits_warps(graph, region)) return {};
  return {{.name = "tiles rows", .generate = row_tiles}};
}

}  // namespace infer
