// A generated kernel reads and writes any layout, so only products have a say. A value takes a layout in which a
// product can read it, else the one in which its own product writes it, else that of its region's input. Inputs
// and outputs stay in row order. Whatever a product still cannot read is reordered, once for each storage.

#include <algorithm>
#include <map>

#include "graph/analysis/lines.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// A product's need to read an operand with `copy_strides`.
struct Need {
  ValueId product;
  size_t operand;
  int inner_axis;
  Storage storage;  ///< One that would do.
};

std::vector<Need> needs_of(const Graph& graph, const Target& target, const Region& region) {
  if (region.products.empty()) return {};
  const ValueId first = region.products[0];
  const int last_axis = graph[graph[first].inputs[0]].rank() - 1;
  if (region.products.size() == 1) {
    const std::optional<Storage> storage = target.preference(graph, first).operand;
    if (!storage) return {};
    return {{first, 0, graph[first].is<Conv>() ? 1 : last_axis, *storage}};
  }
  const auto features = [&](ValueId product, size_t operand, int axis) {
    return Need{product, operand, axis, {DataType::F16, Layout::innermost(last_axis + 1, axis, 8)}};
  };
  return {features(first, 0, last_axis), features(first, 1, last_axis - 1), features(region.root, 1, last_axis)};
}

std::optional<Element> element_read(const Graph& graph, const Need& need) {
  const ValueId operand = graph[need.product].inputs[need.operand];
  return stored_element(graph, operand, coordinates_of(graph[operand].shape));
}

bool is_met(const Graph& graph, const Need& need) {
  const std::optional<Element> element = element_read(graph, need);
  return element && graph[element->value].storage.type == need.storage.type &&
         copy_strides(graph, *element, graph[graph[need.product].inputs[need.operand]].shape, need.inner_axis);
}

Layout natural_layout(const Graph& graph, const Target& target, const Region& region) {
  const Node& root = graph[region.root];
  if (!region.products.empty()) return target.preference(graph, region.products.back()).result;
  const auto similar = std::ranges::find_if(region.inputs, [&](ValueId value) {
    const Node& input = graph[value];
    return !input.is_constant && input.rank() == root.rank() && !input.storage.layout.is_row_order();
  });
  return similar != region.inputs.end() ? graph[*similar].storage.layout : Layout();
}

/// Changes the layout of a region's root so that it meets a need, if any does. Behind a view, that may be any order of
/// its axes: attention's heads are best written next to each other, for the layer that joins them.
void meet(Graph& graph, const Region& region, const Need& need) {
  Node& node = graph[region.root];
  Layout& layout = node.storage.layout;
  if (graph[need.product].inputs[need.operand] == region.root) layout = need.storage.layout;
  constexpr int kMostAxes = 5;
  if (is_met(graph, need) || node.rank() > kMostAxes || node.rank() < 2) return;

  // A product's kernel writes its columns side by side.
  const Layout before = layout;
  const bool keeps_last = !region.products.empty();
  if (keeps_last && graph[region.products[0]].is<Conv>()) return;
  std::vector<Layout::Level> order(node.rank());
  for (int axis = 0; Layout::Level & level : order) level.axis = axis++;
  do {
    layout = Layout(order);
    if (is_met(graph, need)) return;
  } while (
      std::ranges::next_permutation(order.begin(), order.end() - (keeps_last ? 1 : 0), {}, &Layout::Level::axis).found);
  layout = before;
}

}  // namespace

Graph select_layouts(Graph graph, const Target& target) {
  const Uses uses(graph);
  const std::vector<Region> regions = regions_of(graph);
  std::multimap<ValueId, Need> needs;
  std::map<ValueId, Need> first_needs;  // By the stored value that is read.
  for (const Region& region : regions) {
    for (const Need& need : needs_of(graph, target, region)) {
      needs.emplace(need.product, need);
      if (const std::optional<Element> element = element_read(graph, need)) first_needs.emplace(element->value, need);
    }
  }

  for (const Region& region : regions) {
    Node& root = graph[region.root];
    if (root.is_constant || root.is<Reorder>() || line_axis(root) || uses.is_output(region.root)) continue;
    root.storage.layout = natural_layout(graph, target, region);
    if (const auto need = first_needs.find(region.root); need != first_needs.end()) meet(graph, region, need->second);
  }

  Reorders reorders;
  return rewrite(graph, [&](Value copy, ValueId original) {
    for (auto [entry, end] = needs.equal_range(original); entry != end; ++entry) {
      const Need& need = entry->second;
      if (!is_met(graph, need))
        copy = with_input(copy, need.operand, reorders.find_or_add(copy.input(need.operand), need.storage));
    }
    return copy;
  });
}

}  // namespace infer
