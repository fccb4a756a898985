#pragma once

#include "graph/graph.hpp"

namespace infer {

/// Whether each pixel of a Conv comes from all the channels of one pixel, and none from padding. It may have strides.
bool has_pointwise_window(const Graph& graph, const Node& convolution);
/// Whether such a Conv leaves out some of its input's pixels.
bool skips_pixels(const Graph& graph, const Node& convolution);

}  // namespace infer
