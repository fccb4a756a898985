#pragma once

#include <array>
#include <optional>

#include "graph/analysis/region.hpp"

namespace infer {

/// Small square windows over each channel of an image. A max pooling has two or three pixels, and starts at every other
/// one. A filter is a depthwise convolution of three, which starts at each or at every other one.
struct ImageWindows {
  ValueId image;
  ValueId result;
  bool is_filter;
  int64_t size;
  int64_t stride;
  std::array<int64_t, 2> pads;  ///< Above and to the left, each 0 or 1.
  double fill;                  ///< Of the pixels outside the image.
};

/// Those of a region in which only maps lead from its first convolution to the image, and from their result to the
/// root.
std::optional<ImageWindows> windows_after_product(const Graph& graph, const Region& region);

}  // namespace infer
