#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace infer {

/// A wide integer as an expression of the position, if it is one: a range, or a little arithmetic on ranges. The
/// position is one in a shape that the value broadcasts to.
std::optional<Index> as_index(const Graph& graph, ValueId value, const Coordinates& position);

/// For a comparison of two such integers, an expression that is 0 or more just where it holds.
std::optional<Index> margin_of(const Graph& graph, const Node& node, const Coordinates& position);

}  // namespace infer
