#pragma once

#include <vector>

#include "gpu_backend/codegen/emitter.hpp"

namespace infer {

/// Attention with a few queries. A bundle is the rows that share their keys, and a tile is one part of its keys.
struct QueriesPlan {
  Extent bundles;
  Extent keys;
  int64_t parts;
  int64_t tile_bytes;            ///< Of its partial results.
  std::vector<Access> accesses;  ///< Variable 0 is the bundle.
};

}  // namespace infer
