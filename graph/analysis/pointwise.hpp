#pragma once

#include <array>
#include <optional>

#include "graph/graph.hpp"

namespace infer {

/// Whether each pixel of a Conv comes from all the channels of one pixel, and none from padding. It may have strides.
bool has_pointwise_window(const Graph& graph, const Node& convolution);
/// Whether such a Conv leaves out some of its input's pixels.
bool skips_pixels(const Graph& graph, const Node& convolution);

/// The two values whose channels a pointwise convolution reads, if its operand is their concatenation, and not stored.
std::optional<std::array<ValueId, 2>> source_parts(const Graph& graph, ValueId product);

}  // namespace infer
