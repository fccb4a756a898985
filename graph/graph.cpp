#include "graph/graph.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>
#include <utility>

namespace infer {

Uses::Uses(const Graph& graph) : readers_(graph.size()), is_output_(graph.size()) {
  for (ValueId reader = 0; reader < graph.size(); ++reader) {
    for (const ValueId input : graph[reader].inputs) {
      if (readers_[input].empty() || readers_[input].back() != reader) readers_[input].push_back(reader);
    }
  }
  for (const Port& output : graph.outputs) is_output_[output.value] = true;
}

std::vector<ValueId> ancestors(const Graph& graph, std::vector<ValueId> values) {
  std::set<ValueId> found;
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (found.insert(value).second) std::ranges::copy(graph[value].inputs, std::back_inserter(values));
  }
  return {found.begin(), found.end()};
}

std::vector<ValueId> products_of_same_rows(const Graph& graph, ValueId product) {
  const ValueId left = graph[product].inputs[0];
  std::vector<ValueId> products;
  for (ValueId value = left + 1; value < graph.size(); ++value) {
    if (graph[value].is<MatMul>() && graph[value].inputs[0] == left) products.push_back(value);
  }
  return products;
}

std::vector<int> product_depths(const Graph& graph) {
  std::vector<int> depths(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    for (const ValueId input : graph[value].inputs) depths[value] = std::max(depths[value], depths[input]);
    if (graph[value].is_product()) ++depths[value];
  }
  return depths;
}

std::vector<ValueId> hosts_of(const Graph& graph) {
  std::vector<ValueId> hosts(graph.size());
  std::iota(hosts.begin(), hosts.end(), 0);
  for (ValueId value = graph.size(); value-- > 0;) {
    const bool is_on_the_way = !graph[value].is_stored && hosts[value] != value;
    if (!graph[value].is_assembled && !is_on_the_way) continue;
    for (const ValueId input : graph[value].inputs) hosts[input] = hosts[value];
  }
  return hosts;
}

Graph without_dead_nodes(Graph graph) {
  std::vector<ValueId> roots;
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    std::ranges::transform(*ports, std::back_inserter(roots), &Port::value);
  }
  std::vector<ValueId> renumbered(graph.size());
  std::vector<Node> nodes;
  for (const ValueId value : ancestors(graph, roots)) {
    renumbered[value] = static_cast<ValueId>(nodes.size());
    nodes.push_back(std::move(graph[value]));
    for (ValueId& input : nodes.back().inputs) input = renumbered[input];
  }
  graph.nodes = std::move(nodes);
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.value = renumbered[port.value];
  }
  return graph;
}

std::vector<int> merge_origins(const std::vector<int>& first, const std::vector<int>& second) {
  // Without a bound, a chain that folds into one value would take quadratic time and memory.
  constexpr size_t kMostOrigins = 256;
  std::vector<int> both;
  std::ranges::set_union(first, second, std::back_inserter(both));
  if (both.size() > kMostOrigins) both.erase(both.begin() + kMostOrigins / 2, both.end() - kMostOrigins / 2);
  return both;
}

}  // namespace infer
