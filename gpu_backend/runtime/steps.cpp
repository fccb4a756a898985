#include "gpu_backend/runtime/steps.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/machine/program_cuts.hpp"
#include "gpu_backend/tiles/machine/rehearsals.hpp"
#include "gpu_backend/tiles/routines/routine_plan.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// Gives each region an input to overwrite, where one dies there.
void write_in_place(const Graph& graph, std::vector<Region>& regions) {
  std::set<ValueId> needed;
  for (const Port& port : graph.inputs) needed.insert(port.value);
  for (const Port& port : graph.outputs) needed.insert(port.value);
  for (Region& region : std::views::reverse(regions)) {
    for (const ValueId input : region.inputs) {
      const bool dies = needed.insert(input).second && !graph[input].is_constant;
      if (dies && !region.overwritten && can_overwrite(graph, region, input)) region.overwritten = input;
    }
  }
}

void pair_maps(const Graph& graph, std::vector<Step>& steps) {
  const auto is_map = [](const Step& step) {
    return step.configuration == kPlainTilesName && step.region.is_pointwise();
  };
  const std::vector<ValueId> hosts = hosts_of(graph);
  for (size_t second = 1; second < steps.size(); ++second) {
    Step& first = steps[second - 1];
    const auto is_written = [&](ValueId input) { return hosts[input] == hosts[first.region.root]; };
    if (!is_map(first) || !is_map(steps[second]) || std::ranges::any_of(steps[second].region.inputs, is_written))
      continue;
    share_wave(std::get<TileLayer>(first.kernel), std::get<TileLayer>(steps[second++].kernel));
  }
}

void number_programs(const Graph& graph, std::vector<Step>& steps, const DeviceInfo& device) {
  auto tiled =
      std::views::filter(steps, [](const Step& step) { return std::holds_alternative<TileLayer>(step.kernel); });
  std::vector<const TileLayer*> layers;
  int64_t bytes = 0;
  for (const Step& step : tiled) {
    layers.push_back(&std::get<TileLayer>(step.kernel));
    // An open one may turn out small.
    if (!graph[step.region.root].shape.is_open()) bytes += work_of(graph, step.region).bytes;
  }
  const std::vector<size_t> programs = cut_into_programs(layers, bytes / device.compute_units);
  size_t layer = 0;
  for (Step& step : tiled) step.program = programs[layer++];
}

void add_rehearsals(const Graph& graph, std::vector<Step>& steps) {
  SnippetSet functions;
  std::vector<FunctionUse> uses;
  for (const Step& step : steps) {
    const auto* layer = std::get_if<TileLayer>(&step.kernel);
    uses.push_back(
        {{step.program, layer != nullptr ? functions.add(layer->snippet) : -1}, work_of(graph, step.region).bytes});
  }
  for (size_t which = 0; const bool is_chosen : choose_rehearsals(uses)) {
    if (auto* layer = std::get_if<TileLayer>(&steps[which++].kernel)) layer->is_rehearsed = is_chosen;
  }
}

}  // namespace

Steps generate_steps(const Graph& graph, const Selector& selector) {
  const DeviceInfo& device = selector.device();
  std::vector<Region> regions = regions_of(graph);
  // That saves memory and cache, but an epilogue's loads can no longer overtake its stores, which a discrete GPU needs.
  // Tiles of neighbouring layers even run at the same time.
  if (device.shares_host_memory && !has_tile_machine(device, selector.options())) write_in_place(graph, regions);

  Steps steps;
  for (Region& region : regions) {
    const Node& root = graph[region.root];
    if (element_count(root.shape) == 0) continue;
    const auto is_double = [&](ValueId value) { return graph[value].type == DataType::F64; };
    if (!device.has_doubles &&
        (std::ranges::any_of(region.members, is_double) || std::ranges::any_of(region.inputs, is_double))) {
      throw DeviceError("the model computes in f64, which {} lacks", device.name);
    }
    const Configuration configuration = selector.configuration(graph, region);
    (root.is_constant ? steps.at_load : steps.each_inference)
        .push_back({region, configuration.name, configuration.arithmetic,
                    configuration.generate({graph, region, device, selector.options()})});
  }
  if (has_tile_machine(device, selector.options())) {
    pair_maps(graph, steps.each_inference);
    number_programs(graph, steps.each_inference, device);
    if (architecture_of(device).can_rehearse) add_rehearsals(graph, steps.each_inference);
  }
  return steps;
}

}  // namespace infer
