#include "passes/layouts/demands.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace infer {
namespace {

class DemandList {
 public:
  explicit DemandList(const Graph& graph) : graph_(graph) {}

  void add_product(ValueId product, const Target::Preference& preference) {
    const int last_axis = operand(product, 0).rank() - 1;
    const int channel_axis = graph_[product].is<Conv>() ? 1 : last_axis;
    if (preference.operand) return add({product, 0, channel_axis, true}, *preference.operand);
    if (preference.is_forced) return;
    add_wish(product, 0, channel_axis);
    if (graph_[product].is<MatMul>()) add_wish(product, 1, operand(product, 1).rank() - 1);
  }

  void add_attention(ValueId logits, ValueId result) {
    const int rank = operand(logits, 0).rank();
    for (const Reader& reader :
         {Reader{logits, 0, rank - 1, true}, Reader{logits, 1, rank - 2, true}, Reader{result, 1, rank - 1, true}}) {
      add(reader, {DataType::F16, Layout::innermost(rank, reader.inner_axis, 8)});
    }
  }

  std::vector<Demand> finish() && { return std::move(demands_); }

 private:
  const Node& operand(ValueId product, size_t which) const { return graph_[graph_[product].inputs[which]]; }

  void add_wish(ValueId product, size_t which, int axis) {
    const Node& node = operand(product, which);
    // No layout makes vectors of a few channels, and weights have a pass of their own.
    if (node.is_constant || node.shape[axis].typical() < kRunLength) return;
    add({product, which, axis, false}, {node.storage.type, Layout::innermost(node.rank(), axis)});
  }

  void add(const Reader& reader, const Storage& storage) {
    const ValueId value = graph_[reader.product].inputs[reader.operand];
    for (auto [place, end] = places_.equal_range(value); place != end; ++place) {
      if (Demand& demand = demands_[place->second]; demand.storage == storage) return demand.readers.push_back(reader);
    }
    places_.emplace(value, demands_.size());
    demands_.push_back({value, storage, {reader}});
  }

  const Graph& graph_;
  std::vector<Demand> demands_;
  std::multimap<ValueId, size_t> places_;
};

bool can_copy_in_boxes(const Graph& graph, const Demand& demand, int inner_axis) {
  const Extents& shape = graph[demand.value].shape;
  const std::optional<Element> element = stored_element(graph, demand.value, coordinates_of(shape));
  return element && graph[element->value].storage.type == demand.storage.type &&
         copy_strides(graph, *element, shape, inner_axis);
}

}  // namespace

std::vector<Demand> demands_of(const Graph& graph, const std::vector<Region>& regions, const Target& target) {
  DemandList demands(graph);
  for (const Region& region : regions) {
    if (region.products.size() == 1)
      demands.add_product(region.products[0], target.preference(graph, region.products[0]));
    if (region.products.size() == 2) demands.add_attention(region.products[0], region.products[1]);
  }
  return std::move(demands).finish();
}

double loss_of(const Graph& graph, const Demand& demand, const Reader& reader) {
  if (reader.is_strict) {
    return can_copy_in_boxes(graph, demand, reader.inner_axis) ? 0 : std::numeric_limits<double>::infinity();
  }
  const Walk walk = walk_of_operand(graph, reader.product, reader.operand);
  return std::max(0.0, traffic(graph, stored_walks(graph, walk)) - traffic(graph, walk, demand.storage.layout));
}

DemandCosts costs_of(const Graph& graph, const Demand& demand, const Target& target) {
  const Walk copying = walk_in_order(graph, demand.value, demand.storage.layout);
  DemandCosts costs{.without_copy = 0,
                    .of_copy = target.launch_cost() + traffic(graph, stored_walks(graph, copying)) +
                               traffic(graph, copying, demand.storage.layout)};
  for (const Reader& reader : demand.readers) costs.without_copy += loss_of(graph, demand, reader);
  return costs;
}

}  // namespace infer
