#pragma once

#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// A recurrence whose weights stay in the registers of a team of tiles.
struct ResidentPlan {
  Extent steps;
  Extent samples;
  int64_t directions;
  int64_t hidden;
  int64_t units;  ///< Of a tile.
  /// Every tile takes all of these values, which have so many elements.
  std::vector<std::pair<ValueId, Index>> touched;
};

}  // namespace infer
