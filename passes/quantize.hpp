#pragma once

#include <vector>

#include "passes/pipeline.hpp"

namespace infer {

/// A graph in which each layer's quantization can be turned on by itself, to measure what it costs.
struct SwitchedGraph {
  /// After its own inputs, it has a boolean scalar for each layer.
  Graph graph;
  std::vector<std::vector<Origin>> layers;
};

/// In place of the pass `quantize`.
SwitchedGraph quantize_with_switches(const Graph& graph, const PassOptions& options);

}  // namespace infer
