#pragma once

#include <vector>

#include "gpu_backend/codegen/emitter.hpp"

namespace infer {

/// The columns of a product with a few rows, to be shared out among tiles.
struct DotsPlan {
  Extent rows;
  int64_t columns;
  int64_t tile_columns;
  std::vector<Access> of_left;
  std::vector<Access> of_epilogue;  ///< Variable 0 is the column.
};

}  // namespace infer
