#include "graph/analysis/partners.hpp"

namespace infer {

Coordinates partner_of(Coordinates position, int64_t distance) {
  const Index column = position.back();
  position.back() = column / (2 * distance) * (2 * distance) + (column + distance) % (2 * distance);
  return position;
}

std::optional<int64_t> partner_distance(const Node& node) {
  const View* view = node.as<View>();
  if (view == nullptr || !view->condition.empty() || view->source.empty() || node.rank() == 0) return std::nullopt;
  const Extent distance = view->source.back().substitute(Coordinates(node.rank())).constant_part();
  if (distance.is_open() || distance <= 0 || !surely_multiple(node.shape.back(), distance * 2)) return std::nullopt;
  return view->source == partner_of(coordinates_of(node.shape), distance) ? std::optional<int64_t>(distance)
                                                                          : std::nullopt;
}

std::optional<int64_t> partner_distance(const Graph& graph, const Region& region) {
  if (region.products.size() != 1 || !graph[region.products[0]].is<MatMul>()) return std::nullopt;
  std::optional<int64_t> distance;
  for (const ValueId member : members_after(graph, region, {region.products[0]})) {
    const Node& node = graph[member];
    if (!surely_same_shape(node.shape, graph[region.products[0]].shape)) return std::nullopt;
    if (node.is<Map>()) continue;
    if (distance) return std::nullopt;
    distance = partner_distance(node);
    if (!distance) return std::nullopt;
  }
  return distance;
}

}  // namespace infer
