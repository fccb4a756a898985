#include "graph/analysis/max_pooling.hpp"

#include <algorithm>
#include <set>

namespace infer {
namespace {

std::optional<MaxPooling> match_pooling(const Graph& graph, ValueId maxima) {
  const Reduce& reduce = *graph[maxima].as<Reduce>();
  const Node& windows = graph[graph[maxima].inputs[0]];
  const View* view = windows.as<View>();
  if (reduce.function != Function::Maximum || reduce.axes != std::vector{4, 5} || windows.rank() != 6 ||
      graph[maxima].rank() != 4 || view == nullptr || view->source.size() != 4) {
    return std::nullopt;
  }
  MaxPooling pooling{windows.inputs[0], maxima, windows.shape[4].typical(), {}, to_double(view->fill)};
  const Extents& image = graph[pooling.image].shape;
  const Coordinates at = coordinates_of(windows.shape);
  for (const int axis : {0, 1}) {
    const Index pad = at[axis + 2] * 2 + at[axis + 4] - view->source[axis + 2];
    if (!surely_equal(windows.shape[axis], image[axis]) || view->source[axis] != at[axis] ||
        !surely_equal(windows.shape[axis + 4], pooling.window) || (pad != Index(0) && pad != Index(1))) {
      return std::nullopt;
    }
    pooling.pads.at(axis) = pad == Index(1) ? 1 : 0;
  }
  const bool fills_outside = std::ranges::is_permutation(view->condition, inside(view->source, image));
  return fills_outside && (pooling.window == 2 || pooling.window == 3) ? std::optional(pooling) : std::nullopt;
}

}  // namespace

std::optional<MaxPooling> pooling_after_product(const Graph& graph, const Region& region) {
  if (region.products.size() != 1 || region.reductions.size() != 1 || !graph[region.products[0]].is<Conv>())
    return std::nullopt;
  const std::optional<MaxPooling> pooling = match_pooling(graph, region.reductions[0]);
  if (!pooling) return std::nullopt;

  const ValueId product = region.products[0];
  const ValueId windows = graph[pooling->maxima].inputs[0];
  std::set<ValueId> before{product};
  for (const ValueId member : region.members) {
    const Node& node = graph[member];
    if (member == windows || std::ranges::none_of(node.inputs, [&](ValueId input) { return before.contains(input); }))
      continue;
    if (member > pooling->image || !node.is<Map>() || !surely_same_shape(node.shape, graph[product].shape))
      return std::nullopt;
    before.insert(member);
  }
  const bool is_chain = before.contains(pooling->image) &&
                        only_maps_follow(graph, region, {pooling->maxima}, graph[pooling->maxima].shape);
  return is_chain ? pooling : std::nullopt;
}

}  // namespace infer
