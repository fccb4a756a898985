#include "graph/analysis/image_windows.hpp"

#include <algorithm>

namespace infer {
namespace {

std::optional<ImageWindows> match_pooling(const Graph& graph, ValueId maxima) {
  const Reduce& reduce = *graph[maxima].as<Reduce>();
  const Node& windows = graph[graph[maxima].inputs[0]];
  const View* view = windows.as<View>();
  if (reduce.function != Function::Maximum || reduce.axes != std::vector{4, 5} || windows.rank() != 6 ||
      graph[maxima].rank() != 4 || view == nullptr || view->source.size() != 4) {
    return std::nullopt;
  }
  ImageWindows pooling{windows.inputs[0], maxima, false, windows.shape[4].typical(), 2, {}, to_double(view->fill)};
  const Extents& image = graph[pooling.image].shape;
  const Coordinates at = coordinates_of(windows.shape);
  for (const int axis : {0, 1}) {
    const Index pad = at[axis + 2] * 2 + at[axis + 4] - view->source[axis + 2];
    if (!surely_equal(windows.shape[axis], image[axis]) || view->source[axis] != at[axis] ||
        !surely_equal(windows.shape[axis + 4], pooling.size) || (pad != Index(0) && pad != Index(1))) {
      return std::nullopt;
    }
    pooling.pads.at(axis) = pad == Index(1) ? 1 : 0;
  }
  const bool fills_outside = std::ranges::is_permutation(view->condition, inside(view->source, image));
  return fills_outside && (pooling.size == 2 || pooling.size == 3) ? std::optional(pooling) : std::nullopt;
}

std::optional<ImageWindows> match_filter(const Graph& graph, ValueId sums) {
  const Node& node = graph[sums];
  const Conv* conv = node.as<Conv>();
  if (conv == nullptr || !surely_same_shape(graph[node.inputs[1]].shape, {conv->groups, 1, 3, 3})) return std::nullopt;
  ImageWindows filter{node.inputs[0], sums, true, 3, conv->strides[0], {}, 0};
  for (const int axis : {0, 1}) {
    filter.pads.at(axis) = surely_equal(conv->pads[axis], 1) ? 1 : 0;
    if (conv->strides[axis] != filter.stride || conv->dilations[axis] != 1 || conv->spreads[axis] != 1 ||
        !surely_equal(conv->pads[axis], filter.pads.at(axis))) {
      return std::nullopt;
    }
  }
  return filter.stride <= 2 && graph[node.inputs[1]].is_constant ? std::optional(filter) : std::nullopt;
}

}  // namespace

std::optional<ImageWindows> windows_after_product(const Graph& graph, const Region& region) {
  if (region.products.empty() || region.products.size() + region.reductions.size() != 2) return std::nullopt;
  const ValueId product = region.products[0];
  const std::optional<ImageWindows> windows =
      region.reductions.empty() ? match_filter(graph, region.products[1]) : match_pooling(graph, region.reductions[0]);
  if (!windows || !graph[product].is<Conv>()) return std::nullopt;
  const ValueId reader = windows->is_filter ? windows->result : graph[windows->result].inputs[0];
  const bool is_chain = only_maps_lead_to(graph, region, product, reader) &&
                        only_maps_follow(graph, region, {windows->result}, graph[windows->result].shape);
  return is_chain ? windows : std::nullopt;
}

}  // namespace infer
