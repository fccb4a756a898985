#pragma once

#include <string_view>

#include "graph/graph.hpp"

namespace infer {

/// Throws a ModelError unless the node's operands, which are in `graph`, suit its operation and its result.
void check_node(const Graph& graph, const Node& node);

/// Checks a whole graph. A fault here is ours, so it throws a std::logic_error that blames `stage`.
void verify(const Graph& graph, std::string_view stage);

}  // namespace infer
