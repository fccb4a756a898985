#pragma once

#include <cstddef>

#include "graph/graph.hpp"

namespace infer {

/// Hashes by which a graph is known again when it comes back with other sizes.
struct Outline {
  size_t origins = 0;  ///< Of the model's nodes that it runs, however often.
  size_t shapes = 0;

  explicit Outline(const Graph& graph);

  bool is_resized(const Outline& other) const { return origins == other.origins && shapes != other.shapes; }
};

}  // namespace infer
