#pragma once

#include "gpu_backend/tiles/machine/architecture.hpp"
#include "gpu_backend/tiles/products/epilogue.hpp"
#include "gpu_backend/tiles/products/tiling.hpp"

namespace infer {

/// All that a product's layer is made from.
struct ProductPlan {
  const Architecture* architecture;
  int64_t groups;
  PixelProduct product;
  Tiling tiling;
  Epilogue epilogue;
  std::vector<Tiling> alternatives;  ///< For sizes far from the typical ones. They read the same weights.
};

/// The width of the tiles for which the weights are packed.
int64_t packed_width(const Tiling& tiling, std::span<const Tiling> alternatives);

}  // namespace infer
