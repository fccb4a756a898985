#include "passes/layouts/demands.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

namespace infer {
namespace {

class DemandList {
 public:
  explicit DemandList(const Graph& graph) : graph_(graph) {}

  void add_product(ValueId product, const Target::Preference& preference) {
    const int last_axis = operand(product, 0).rank() - 1;
    const int channel_axis = graph_[product].is<Conv>() ? 1 : last_axis;
    if (preference.right) add({product, 1, operand(product, 1).rank() - 1, true, true, true}, *preference.right);
    const bool is_batch = graph_[product].is<MatMul>() && operand(product, 1).rank() > 2;
    if (preference.operand) return add({product, 0, channel_axis, true, is_batch}, *preference.operand);
    if (preference.is_forced) return;
    add_wish(product, 0, channel_axis);
    if (graph_[product].is<MatMul>()) add_wish(product, 1, operand(product, 1).rank() - 1);
  }

  void add_attention(ValueId logits, ValueId result) {
    for (const auto& [product, which, from_end] : {std::tuple(logits, 0U, 1), {logits, 1U, 2}, {result, 1U, 1}}) {
      const int rank = operand(product, which).rank();
      add({product, which, rank - from_end, true, true}, {DataType::F16, Layout::innermost(rank, rank - from_end, 8)});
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

bool can_copy_in_boxes(const Graph& graph, const Demand& demand, const Reader& reader) {
  // The axes that boxes span take the first variables.
  Extents extents = graph[demand.value].shape;
  const int leading = reader.takes_matrices ? static_cast<int>(extents.size()) - 2 : 0;
  std::ranges::rotate(extents, extents.begin() + leading);
  Coordinates position = coordinates_of(extents);
  std::ranges::rotate(position, position.end() - leading);
  extents.resize(extents.size() - leading);

  const std::optional<Element> element = stored_element(graph, demand.value, position);
  const int inner = reader.inner_axis - leading;
  return element && graph[element->value].storage.type == demand.storage.type &&
         (copy_strides(graph, *element, extents, inner) ||
          (reader.may_transpose && copy_strides(graph, *element, extents, 1 - inner)));
}

}  // namespace

std::vector<Demand> demands_of(const Graph& graph, const std::vector<Region>& regions, const Target& target) {
  DemandList demands(graph);
  for (const Region& region : regions) {
    if (!region.products.empty() && target.recomputes_operands(graph, region.products.back())) continue;
    if (region.products.size() == 1)
      demands.add_product(region.products[0], target.preference(graph, region.products[0]));
    if (region.products.size() == 2) demands.add_attention(region.products[0], region.products[1]);
  }
  return std::move(demands).finish();
}

double loss_of(const Graph& graph, const Demand& demand, const Reader& reader) {
  if (reader.is_strict) {
    return can_copy_in_boxes(graph, demand, reader) ? 0 : std::numeric_limits<double>::infinity();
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
