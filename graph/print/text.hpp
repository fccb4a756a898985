#pragma once

#include <string>

#include "graph/graph.hpp"

namespace infer {

/// The graph with one line a node, for tests and debugging:
///
///     %2: f32 1x8 = add %0 %1  # "sum" stored f16 bf by plain
std::string to_text(const Graph& graph);

}  // namespace infer
