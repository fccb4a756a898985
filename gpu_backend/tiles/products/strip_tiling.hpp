#pragma once

#include <optional>

#include "gpu_backend/tiles/machine/architecture.hpp"
#include "gpu_backend/tiles/products/tiling.hpp"

namespace infer {

/// The tiling of a depthwise convolution into strips of `strip` pixels by `width` channels, with the box that is
/// fastest at these sizes. Nothing, if not even one strip fits. No result depends on the box.
std::optional<Tiling> strip_tiling(const ProductSizes& sizes, int64_t width, int64_t strip,
                                   const Architecture::Strips& limits, int64_t groups);

}  // namespace infer
