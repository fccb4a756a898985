#pragma once

#include "graph/graph.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {

/// The graph with its open extents taken over by `symbols`, and so simplified by all that their own had learned. What
/// no longer depends on a symbol is constant. No pass has run on it yet.
Graph adopted(Graph graph, Symbols& symbols);

}  // namespace infer
