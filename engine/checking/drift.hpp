#pragma once

#include <string>
#include <vector>

#include "engine/checking/comparison.hpp"
#include "engine/engine.hpp"

namespace infer {

struct Drift {
  /// Each of the model's tensors that the optimised run stores, in the order in which they are computed.
  std::vector<Comparison> tensors;
  /// The model's nodes that compute the first of them that drifts.
  std::vector<Origin> nodes;
  /// Patterns for --keep-float with which no tensor drifts, as a further run has shown. Empty if none was found.
  std::vector<std::string> remedy;
};

/// Compares a run under `options` with a plain one: in f32, with standard OpenCL and nothing folded or fused.
Drift find_drift(const Model& model, const Device& device, const EngineOptions& options, const NamedTensors& inputs,
                 const Tolerance& tolerance);

}  // namespace infer
