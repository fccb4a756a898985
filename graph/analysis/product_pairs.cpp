#include "graph/analysis/product_pairs.hpp"

#include <algorithm>

#include "graph/analysis/pointwise.hpp"

namespace infer {

bool has_twin_products(const Graph& graph, const Region& region) {
  if (region.products.size() != 2) return false;
  const Node& first = graph[region.products[0]];
  const auto is_twin = [&](ValueId product) {
    const Node& node = graph[product];
    const Node& weights = graph[node.inputs[1]];
    return node.is<MatMul>() && node.inputs[0] == first.inputs[0] && weights.is_constant && weights.rank() == 2 &&
           node.precision == first.precision && surely_same_shape(node.shape, first.shape);
  };
  return std::ranges::all_of(region.products, is_twin) &&
         only_maps_follow(graph, region, {region.products.begin(), region.products.end()}, first.shape);
}

bool is_of_channels(const Node& node, const Extents& shape) {
  const bool has_channels = node.rank() >= std::ssize(shape) - 1;
  return node.is_constant &&
         surely_equal(element_count(node.shape), has_channels ? node.shape.end()[1 - std::ssize(shape)] : Extent(1));
}

bool has_tail_product(const Graph& graph, const Region& region) {
  const auto is_conv = [&](ValueId product) { return graph[product].is<Conv>(); };
  if (region.products.size() != 2 || !std::ranges::all_of(region.products, is_conv)) return false;
  const ValueId tail = region.products[1];
  const Extents& shape = graph[region.products[0]].shape;
  if (!only_maps_lead_to(graph, region, region.products[0], tail)) return false;
  std::vector<ValueId> derived = members_after(graph, region, {region.products[0]});
  std::erase_if(derived, [&](ValueId member) { return member >= tail; });
  const auto may_be_read = [&](ValueId value) {
    return value == region.products[0] || std::ranges::binary_search(derived, value) ||
           is_of_channels(graph[value], shape);
  };
  const auto reads_no_pixels = [&](ValueId map) { return std::ranges::all_of(graph[map].inputs, may_be_read); };
  return std::ranges::all_of(derived, reads_no_pixels) && has_pointwise_window(graph, graph[tail]) &&
         !skips_pixels(graph, graph[tail]) && std::ranges::max(graph[tail].as<Conv>()->strides) == 1 &&
         only_maps_follow(graph, region, {tail}, graph[tail].shape);
}

}  // namespace infer
