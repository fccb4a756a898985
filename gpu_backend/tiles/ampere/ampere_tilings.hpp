#pragma once

#include <vector>

#include "gpu_backend/tiles/products/tiling.hpp"

namespace infer {

inline constexpr int64_t kGroupsOnMultiprocessor = 2;
/// Two boxes of 8 x 16 pixels with the halo of a 3 x 3 window. The records and the vectors take the rest of 48 KB.
inline constexpr int64_t kRingBytes = 45 << 10;
inline constexpr int64_t kWarpColumns = 32;

/// How a tiling's work-group runs. ampere_product.cl has these words' meanings.
struct InnerLoop {
  InnerLoop(const ProductSizes& sizes, const Tiling& tiling);

  int64_t row_blocks;
  int64_t held_slices;
  int64_t entries_at_once = 1;
  int64_t entries;
  bool joins_boxes;
};

// Those of `Architecture::Products`.
std::vector<Tiling> ampere_tilings(const PixelProduct& product, int64_t groups, bool shares_weights);
Tiling refitted_on_ampere(const Tiling& tiling, const ProductSizes& sizes, int64_t groups);

}  // namespace infer
