#include "graph/analysis/open_extents.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/sizes/symbols.hpp"

namespace infer {
namespace {

/// Shows each extent and each index expression of a node, which may be const.
void visit_sizes(auto& node, const auto& on_extent, const auto& on_index) {
  std::ranges::for_each(node.shape, on_extent);
  if (node.storage.place) on_index(*node.storage.place);
  if (auto* iota = std::get_if<Iota>(&node.operation)) {
    on_index(iota->index);
  } else if (auto* conv = std::get_if<Conv>(&node.operation)) {
    std::ranges::for_each(conv->pads, on_extent);
  } else if (auto* view = std::get_if<View>(&node.operation)) {
    std::ranges::for_each(view->source, on_index);
    for (auto& [index, extent] : view->condition) {
      on_index(index);
      on_extent(extent);
    }
  } else if (auto* gather = std::get_if<Gather>(&node.operation)) {
    for (auto& index : gather->source) {
      if (index) on_index(*index);
    }
  }
}

}  // namespace

bool has_open_extents(const Node& node) {
  bool is_open = false;
  const auto note = [&](const auto& size) { is_open = is_open || size.is_open(); };
  visit_sizes(node, note, note);
  return is_open;
}

bool has_open_extents(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return has_open_extents(node); });
}

std::vector<int> symbols_of(const Graph& graph, const Region& region) {
  std::set<int> symbols;
  const auto collect = [&](Extent extent) { Symbols::collect(extent, symbols); };
  for (const ValueId input : region.inputs) {
    std::ranges::for_each(graph[input].shape, collect);
    if (const std::optional<Index>& place = graph[input].storage.place) place->visit_extents(collect);
  }
  for (const ValueId member : region.members) {
    visit_sizes(graph[member], collect, [&](const Index& index) { index.visit_extents(collect); });
  }
  return {symbols.begin(), symbols.end()};
}

std::set<int> symbols_of_sides(const Graph& graph) {
  std::set<int> symbols;
  for (const Node& node : graph.nodes) {
    if (!node.is<Conv>() || node.rank() < 4) continue;
    for (const Extent side : node.shape | std::views::drop(2)) Symbols::collect(side, symbols);
  }
  return symbols;
}

Node with_extents(Node node, const std::function<Extent(Extent)>& replace) {
  visit_sizes(
      node, [&](Extent& extent) { extent = replace(extent); },
      [&](Index& index) { index = index.with_extents(replace); });
  if (auto* view = std::get_if<View>(&node.operation)) view->condition = conjunction(view->condition, {});
  return node;
}

Graph graph_at(Graph graph, SymbolValues values) {
  for (Node& node : graph.nodes) {
    if (has_open_extents(node)) node = with_extents(std::move(node), [&](Extent extent) { return extent.at(values); });
  }
  return graph;
}

}  // namespace infer
