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
  std::vector<Tiling> alternatives;  ///< Those of its layer's other functions.
  std::optional<PixelProduct> tail;

  /// The one that the epilogue follows.
  const PixelProduct& last() const { return tail ? *tail : product; }
};

}  // namespace infer
