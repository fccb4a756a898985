#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace infer {

/// For a View that shows each element of its operand once, as reshapes and transposes do: where it shows the operand's
/// element at `coordinates_of` its shape. Nothing for any other node.
std::optional<Coordinates> inverse_of(const Graph& graph, ValueId view);

}  // namespace infer
