#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tools/inputs/fitting.hpp"

namespace infer {

struct DetectedBox {
  std::array<float, 4> sides;  ///< Left, top, right and bottom, in the upright photo's pixels.
  float score;
  int64_t index;
  std::optional<std::string> label;
};

/// The boxes in one image's detections, cut to its photo. Without a transform, they stay in the input's pixels.
std::vector<DetectedBox> boxes_in(const Tensor& detections, const std::optional<Transform>& transform,
                                  const std::vector<std::string>& labels);

/// Outlines each box in its class's colour, under a tag with its label and its score.
void draw_boxes(Image& photo, const std::vector<DetectedBox>& boxes);

}  // namespace infer
