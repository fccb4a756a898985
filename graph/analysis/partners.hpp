#pragma once

#include <optional>

#include "graph/analysis/region.hpp"

// A rotary embedding mixes each feature of a head with its partner, which lies half a head away.

namespace infer {

/// The position with its column's partner, where heads have twice `distance` columns.
Coordinates partner_of(Coordinates position, int64_t distance);

/// That distance, for a view that shows each column's partner.
std::optional<int64_t> partner_distance(const Node& node);
/// The same for a region of one MatMul, which only maps and one such view follow.
std::optional<int64_t> partner_distance(const Graph& graph, const Region& region);

}  // namespace infer
