#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"

// The host evaluator: it folds small constants and is the tests' reference, so it is written to be plainly right.
// Sums are in double precision, each node's result is rounded to its own type, and storage is ignored.
// It pins open extents.

namespace infer {

/// The graph's outputs, for inputs in the graph's order.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs);

/// A value that depends on no input.
Tensor evaluate_constant(const Graph& graph, ValueId value);

}  // namespace infer
