#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// Whether the samples of a batch get the results that they would get alone.
enum class Independence {
  Proven,
  Unknown,  ///< The graph does something that the proof cannot follow.
  Refuted,  ///< An operation combines samples, or the batch's size is an operand.
};

/// The axis along which each input and output holds the samples. Nothing for an input that they all share.
struct SampleAxes {
  std::vector<std::optional<int>> inputs;
  std::vector<int> outputs;
};

/// Follows the samples through `batch`, which is the model for `samples` of them, and compares it with the model for
/// one.
Independence independence_of(const Graph& batch, int64_t samples, const Graph& single, const SampleAxes& axes);

}  // namespace infer
