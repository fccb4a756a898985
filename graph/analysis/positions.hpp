#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace infer {

/// A wide integer as an expression of the position, if it is one: a range, or a little arithmetic on ranges. The
/// position is one in a shape that the value broadcasts to.
std::optional<Index> as_index(const Graph& graph, ValueId value, const Coordinates& position);

}  // namespace infer
