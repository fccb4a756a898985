#pragma once

#include <vector>

#include "gpu_backend/codegen/emitter.hpp"

namespace infer {

/// How an image norm is cut into tiles. norm_tile.cl has the meanings.
struct NormTiling {
  int64_t runs;
  int64_t groups;
  int64_t lanes;
  int64_t rounds;

  int64_t pixels() const { return lanes * rounds; }
};

struct NormPlan {
  Extent images;
  Extent pixels;
  int64_t runs;  ///< Of a whole pixel.
  NormTiling tiling;
  std::vector<Access> accesses;  ///< In terms of the image, the run, and each round's pixel.
};

}  // namespace infer
