#pragma once

#include <functional>
#include <vector>

#include "importer/onnx_node.hpp"

namespace infer {

/// A loop over some state, as recurrent layers, Scan and Loop all are.
struct Iteration {
  Extent steps;
  /// Whether the first of the state is a bool, which ends the loop early by being false.
  bool has_condition = false;
  Items state;
  size_t kept = 0;
  /// Takes the step's number, an i64 scalar, and the state. Gives the next state, and then `kept` tensors.
  std::function<Items(Value counter, const Items& state)> step;
};

struct IterationResult {
  Items state;
  /// For each kept tensor, pieces whose first axes together run over the steps.
  std::vector<Sequence> kept;
};

/// Unrolls a short loop. A long one is imported for a few steps, which are repeated, if nothing in them but values
/// changes from one to the next.
IterationResult iterate(const OnnxNode& node, const Iteration& iteration);

/// Throws a ModelError unless each item is a tensor.
std::vector<Value> tensors_of(const Items& items);
/// Whether a tensor of one bool is true.
bool holds(const OnnxNode& node, Value condition);

}  // namespace infer
