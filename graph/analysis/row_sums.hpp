#pragma once

#include <vector>

#include "graph/analysis/region.hpp"

namespace infer {

/// The region's sums of floats that each run over a whole row of `value`, as a norm's do, and that lead to it by maps
/// alone. In ascending order.
std::vector<ValueId> row_sums_in(const Graph& graph, ValueId value, const Region& region);

}  // namespace infer
