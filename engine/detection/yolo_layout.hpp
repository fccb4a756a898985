#pragma once

#include <string>
#include <vector>

#include "engine/detection/detection.hpp"

namespace infer {

/// How the one output of a YOLO holds its boxes.
struct YoloLayout {
  std::string head;
  int axis;         ///< Of each box's numbers: 1 or 2.
  int64_t classes;  ///< 0 where a box names its class, and has no score for each.
};

/// The strides of the grids, finest first, that have `cells` cells in all on an image. Empty if there are none.
std::vector<int64_t> strides_for(int64_t cells, int64_t height, int64_t width);

/// Tells the layout from the output's shape, the image's size and the number of labels. `extra` are the numbers at the
/// end of each box that belong to a mask. Throws a UsageError unless just one layout is likeliest.
YoloLayout yolo_layout_of(const Shape& shape, int64_t extra, int64_t height, int64_t width, const Detection& detection);

}  // namespace infer
