#include <algorithm>

#include "embedded/recurrence_exchange.hpp"
#include "embedded/recurrence_record.hpp"
#include "embedded/recurrence_tile.hpp"
#include "gpu_backend/codegen/recurrence_functions.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/recurrence/resident_plan.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/recurrence/recurrence_record.cl"
}  // namespace records

namespace {

constexpr int64_t kTileSamples = 8;
/// The other tiles' waits must outlast them all.
constexpr int64_t kMostSteps = 100'000;

const auto kRecurrenceKind =
    std::make_shared<const TileKind>(TileKind{"recurrence", {kRecurrenceRecordSource, kRecurrenceExchangeSource}});

TileLayer resident_layer(const Problem& problem, ResidentPlan plan) {
  const auto& [graph, region, device, options] = problem;
  std::vector<ValueId> values = region.inputs;
  values.push_back(region.root);
  for (const ValueId value : values) {
    if (!graph[value].is_constant)
      plan.touched.emplace_back(value, graph[value].offset(coordinates_of(graph[value].shape)));
  }
  TileLayer layer{.kind = kRecurrenceKind, .snippet = recurrence_functions(graph, region, FunctionAccuracy::OfHalves)};
  take_pointers_from_layer(layer.snippet, graph, region);
  layer.snippet.define("BLOCKS", plan.units / kUnitMultiple);
  layer.snippet.define("SLICES", ceil_div(plan.hidden, kWorkers));
  layer.snippet.text += kRecurrenceTileSource;
  layer.plan = std::make_shared<const ResidentPlan>(std::move(plan));
  return layer;
}

}  // namespace

TileSet cut_tiles(const ResidentPlan& plan, SymbolValues values) {
  records::RecurrenceTile own{};
  own.steps = plan.steps.at(values);
  own.samples = plan.samples.at(values);
  own.team = ceil_div(plan.hidden, plan.units);
  TileSet set{.runs_together = true};
  records::Tile tile{.runs_alone = 1, .results = kOwnAccesses};
  for (own.first_sample = 0; own.first_sample < own.samples; own.first_sample += kTileSamples) {
    for (own.direction = 0; own.direction < plan.directions; ++own.direction) {
      for (own.member = 0; own.member < own.team; ++own.member) {
        own.first_unit = own.member * plan.units;
        set_own(tile, own);
        set.tiles.push_back(tile);
        for (const auto& [value, offset] : plan.touched) set.touch(value, offset.at(values).range());
      }
    }
  }
  return set;
}

std::vector<Configuration> recurrence_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const Node& root = graph[region.root];
  if (!may_be_tiles(problem) || !root.is<Recurrence>() || root.storage.type != DataType::F16 ||
      root.shape.back() % kUnitMultiple != 0 || graph[root.inputs[0]].shape[0] > kMostSteps ||
      !copy_strides(graph, {region.root, root.offset(coordinates_of(root.shape))}, root.shape, root.rank() - 1)) {
    return {};
  }
  ResidentPlan plan{graph[root.inputs[0]].shape[0], root.shape[1], root.shape[2], root.shape[3], 2 * kUnitMultiple};
  const Architecture::Recurrences& limits = architecture_of(device).recurrence;
  const auto can_hold = [&](int64_t units) {
    return units <= limits.most_units && units * round_up(plan.hidden, kWorkers) <= limits.most_weights;
  };
  const int64_t teams = ceil_div(plan.samples.typical(), kTileSamples) * plan.directions;
  if (teams * ceil_div(plan.hidden, plan.units) > device.compute_units && can_hold(2 * plan.units)) plan.units *= 2;
  if (!can_hold(plan.units) || ceil_div(plan.hidden, plan.units) > device.compute_units) return {};
  return {{.name = kResidentRecurrenceName, .arithmetic = Precision::F16, .generate = [plan](const Problem& ready) {
             return resident_layer(ready, plan);
           }}};
}

}  // namespace infer
