#pragma once

#include <map>
#include <string>
#include <vector>

#include "passes/pipeline.hpp"
#include "passes/shortcuts.hpp"

// Which values of a float graph become bytes, and how. A layer is a Conv or a MatMul with constant weights.

namespace infer {

/// A value is stored as round(value * factor / scale) + zero_point.
struct Coding {
  DataType type;
  double scale;
  int64_t zero_point = 0;
  /// One a channel, or none. Only layers read a value that has them, and their weights undo them.
  std::vector<double> factors;
  /// The layers for whose sake it is quantized: those that read it, or else the one that computes it.
  std::vector<ValueId> layers;
};

struct QuantizationPlan {
  std::map<ValueId, Coding> codings;
  /// The layers that multiply bytes, each with the means of its operand's channels, if those are known.
  std::map<ValueId, std::vector<double>> layers;
  /// The sums whose two layers become one. Both operands are then unsigned bytes without a zero point. That changes the
  /// roundings, so it is done at any size and on any device.
  std::map<ValueId, Branches> merged;
  /// The nodes that read values as they were before any quantization: those kept in float, and views on the way there.
  std::vector<bool> reads_floats;
};

/// A layer stays in float if its operand is none of the model's tensors, as inside a subgraph, or was always zero.
/// Throws a UsageError that lists the tensors whose ranges it needs and lacks.
QuantizationPlan plan_quantization(const Graph& graph, const PassOptions& options);

/// Each of the model's tensors that a layer reads, with its axis that meets the weights' channels.
std::map<std::string, int> channel_axes(const Graph& graph);

}  // namespace infer
