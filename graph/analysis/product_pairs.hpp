#pragma once

#include "graph/analysis/region.hpp"

// The regions with two products that are no attention.

namespace infer {

/// Whether its products are two linear layers of one shape over the same rows, which only maps lead from to the root.
bool has_twin_products(const Graph& graph, const Region& region);

/// Whether it is a constant that is the same for all the pixels of a convolution's result of this shape.
bool is_of_channels(const Node& node, const Extents& shape);

/// Whether its products are a convolution and its tail: a pointwise one, which alone reads the first one's result,
/// after maps whose other operands are constants of each channel. Only maps lead from the tail to the root.
bool has_tail_product(const Graph& graph, const Region& region);

}  // namespace infer
