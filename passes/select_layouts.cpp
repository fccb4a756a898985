// A generated kernel reads and writes any layout, so only products have a say. A value takes the layout in which a
// product wants to read it, else the one in which its own product writes it, else that of its region's input. Inputs
// and outputs stay in row order. Whatever a product still cannot read is reordered, once for each storage.

#include <algorithm>

#include "graph/analysis/lines.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

std::optional<Layout> wanted_layout(const Graph& graph, const Uses& uses, const Target& target, ValueId value) {
  for (const ValueId reader : uses.readers(value)) {
    if (!graph[reader].is_product() || graph[reader].inputs[0] != value) continue;
    if (const auto operand = target.preference(graph, reader).operand) return operand->layout;
  }
  return std::nullopt;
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

bool can_read(const Graph& graph, ValueId product, const Storage& wanted) {
  const ValueId operand = graph[product].inputs[0];
  const Shape& shape = graph[operand].shape;
  const int channel_axis = graph[product].is<Conv>() ? 1 : graph[operand].rank() - 1;
  const std::optional<Element> element = stored_element(graph, operand, coordinates_of(shape));
  return element && graph[element->value].storage.type == wanted.type &&
         copy_strides(graph, *element, shape, channel_axis);
}

}  // namespace

Graph select_layouts(Graph graph, const Target& target) {
  const Uses uses(graph);
  for (const Region& region : regions_of(graph)) {
    Node& root = graph[region.root];
    if (root.is_constant || root.is<Reorder>() || line_axis(root) || uses.is_output(region.root)) continue;
    const std::optional<Layout> wanted = wanted_layout(graph, uses, target, region.root);
    root.storage.layout = wanted ? *wanted : natural_layout(graph, target, region);
  }

  Reorders reorders;
  return rewrite(graph, [&](Value copy, ValueId original) {
    if (!graph[original].is_product()) return copy;
    const std::optional<Storage> wanted = target.preference(graph, original).operand;
    if (!wanted || can_read(graph, original, *wanted)) return copy;
    return with_input(copy, 0, reorders.find_or_add(copy.input(0), *wanted));
  });
}

}  // namespace infer
