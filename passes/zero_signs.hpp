#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// For each value, whether an output may change if one of its zeros changes sign. Adding 0 does that to -0.
std::vector<bool> zero_signs_matter(const Graph& graph);

}  // namespace infer
