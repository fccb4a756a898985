#include "graph/analysis/pointwise.hpp"

#include <algorithm>

namespace infer {

bool has_pointwise_window(const Graph& graph, const Node& convolution) {
  const Conv& parameters = *convolution.as<Conv>();
  if (parameters.groups != 1) return false;
  for (int axis = 2; axis < convolution.rank(); ++axis) {
    const Extent span = (convolution.shape[axis] - 1) * parameters.strides[axis - 2] + 1;
    if (!surely_equal(graph[convolution.inputs[1]].shape[axis], 1) || !surely_equal(parameters.pads[axis - 2], 0) ||
        parameters.spreads[axis - 2] != 1 || !surely_at_most(span, graph[convolution.inputs[0]].shape[axis])) {
      return false;
    }
  }
  return true;
}

bool skips_pixels(const Graph& graph, const Node& convolution) {
  const Extents& input = graph[convolution.inputs[0]].shape;
  return !std::equal(input.begin() + 2, input.end(), convolution.shape.begin() + 2, surely_equal);
}

std::optional<std::array<ValueId, 2>> source_parts(const Graph& graph, ValueId product) {
  const Node& node = graph[product];
  const Node& whole = graph[node.inputs[0]];
  const bool has_parts = node.is<Conv>() && !whole.is_stored && whole.is<Concat>() && whole.as<Concat>()->axis == 1 &&
                         whole.inputs.size() == 2 && has_pointwise_window(graph, node);
  return has_parts ? std::optional(std::array{whole.inputs[0], whole.inputs[1]}) : std::nullopt;
}

}  // namespace infer
