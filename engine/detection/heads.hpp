#pragma once

#include <optional>
#include <string>

#include "engine/detection/detection.hpp"

namespace infer {

/// Every box that a detector proposes, in f32.
struct Candidates {
  std::string head;
  Value corners;  ///< [images, boxes, 4]: left, top, right and bottom, in the input's pixels.
  Value scores;   ///< [images, boxes]
  Value classes;  ///< [images, boxes]

  /// What shows, once the values are known, that the head was guessed wrong.
  struct Doubt {
    Value holds;  ///< A bool for each image.
    std::string message;
  };
  std::vector<Doubt> doubts;
};

/// Decodes the outputs of the builder's graph.
Candidates candidates_of(Builder& builder, const Detection& detection);

}  // namespace infer
