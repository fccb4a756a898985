#pragma once

#include <vector>

#include "gpu_backend/codegen/emitter.hpp"

namespace infer {

/// A routine's items, to be shared out among tiles.
struct RoutinePlan {
  Extent items;
  int64_t round;          ///< The items that a tile's workers take at a time.
  int64_t items_at_once;  ///< Of one worker. They are the first variables of the accesses.
  std::vector<Access> accesses;
  int64_t groups;
};

}  // namespace infer
