#include "engine/stage_graph.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace infer {
namespace {

/// `values` and their ancestors, but not those behind a value at which it stops.
std::set<ValueId> reached(const Graph& graph, std::vector<ValueId> values, const std::function<bool(ValueId)>& stops) {
  std::set<ValueId> found;
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (found.insert(value).second && !stops(value)) std::ranges::copy(graph[value].inputs, std::back_inserter(values));
  }
  return found;
}

/// Leaves only the origins that the nodes name, and takes them from `all`.
void take_origins(Graph& graph, const std::vector<Origin>& all) {
  std::map<int, int> places;
  for (const Node& node : graph.nodes) {
    for (const int origin : node.origins) places[origin];
  }
  for (auto& [origin, place] : places) {
    place = static_cast<int>(graph.origins.size());
    graph.origins.push_back(all[origin]);
  }
  for (Node& node : graph.nodes) {
    for (int& origin : node.origins) origin = places[origin];
  }
}

}  // namespace

StageGraph cut_stage(const Graph& whole, const std::vector<Port>& wanted, const std::vector<ValueId>& live,
                     const std::function<bool(ValueId)>& is_known) {
  StageGraph stage;
  std::ranges::transform(wanted, std::back_inserter(stage.outputs), &Port::value);

  std::map<ValueId, ValueId> renumbered;
  for (const ValueId value : reached(whole, stage.outputs, is_known)) {
    renumbered[value] = stage.graph.size();
    Node& node = stage.graph.nodes.emplace_back(whole[value]);
    if (is_known(value)) {
      node = {.operation = Input{}, .type = node.type, .shape = node.shape, .name = node.name, .storage = node.storage};
      stage.graph.inputs.push_back({node.name, renumbered[value]});
      stage.inputs.push_back(value);
    }
    for (ValueId& input : node.inputs) input = renumbered.at(input);
    // A constant expression that an earlier stage has read is an input by now.
    node.is_constant = node.is_constant &&
                       std::ranges::all_of(node.inputs, [&](ValueId input) { return stage.graph[input].is_constant; });
  }
  take_origins(stage.graph, whole.origins);

  for (const auto& [name, value] : wanted) stage.graph.outputs.push_back({name, renumbered.at(value)});
  // Views and constants cost a later stage nothing.
  const auto is_worth_keeping = [&](ValueId value) {
    return renumbered.contains(value) && !is_known(value) && !whole[value].is_constant && !whole[value].is<View>();
  };
  const auto stops = [&](ValueId value) { return is_known(value) || is_worth_keeping(value); };
  for (const ValueId value : reached(whole, live, stops)) {
    if (!is_worth_keeping(value) || std::ranges::count(wanted, value, &Port::value) != 0) continue;
    stage.graph.outputs.push_back({whole[value].name, renumbered.at(value)});
    stage.outputs.push_back(value);
  }
  return stage;
}

std::vector<ValueId> read_from_before(const Graph& whole, const std::vector<Port>& wanted, ValueId first) {
  std::vector<ValueId> values;
  std::ranges::transform(wanted, std::back_inserter(values), &Port::value);
  const auto is_earlier = [&](ValueId value) { return value < first; };
  std::vector<ValueId> read;
  std::ranges::copy_if(reached(whole, values, is_earlier), std::back_inserter(read),
                       [&](ValueId value) { return is_earlier(value) && !whole[value].is_constant; });
  return read;
}

}  // namespace infer
