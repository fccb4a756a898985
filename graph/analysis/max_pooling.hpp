#pragma once

#include <array>
#include <optional>

#include "graph/analysis/region.hpp"

namespace infer {

/// The maxima of square windows of two or three pixels, which start at every other pixel of an image.
struct MaxPooling {
  ValueId image;
  ValueId maxima;
  int64_t window;
  std::array<int64_t, 2> pads;  ///< Above and to the left, each 0 or 1.
  double fill;                  ///< Of the pixels outside the image.
};

/// That of a region in which only maps lead from its one convolution to the image, and from the maxima to the root.
std::optional<MaxPooling> pooling_after_product(const Graph& graph, const Region& region);

}  // namespace infer
