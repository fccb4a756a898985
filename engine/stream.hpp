#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "engine/ports.hpp"

namespace infer {

/// An output that each run hands to an input of the next.
struct Carry {
  std::string input;
  std::string output;
  bool is_shown = false;  ///< It is among the results too, and so comes to the host.
};

/// Runs of a model that hands state back to itself. The state stays on the device. It serves one thread at a time.
class Stream {
 public:
  /// Throws a UsageError unless the carries join the engine's outputs to inputs of their types.
  Stream(Engine engine, std::vector<Carry> carries);

  /// A tensor that is given for the state replaces it, and otherwise the state starts as zeros. An open extent of those
  /// is that of its namesake among `inputs`, or else their batch, or else 0, as for a cache that grows.
  /// A run that fails leaves the state as it was.
  NamedTensors run(const NamedTensors& inputs);
  void reset() { state_.clear(); }

  const std::vector<std::string>& carried_inputs() const { return carried_inputs_; }

 private:
  Tensor zeros_for(const Carry& carry, const NamedTensors& given) const;

  Engine engine_;
  std::vector<Carry> carries_;
  std::vector<std::string> carried_inputs_;
  std::vector<std::string> staying_;
  Declarations inputs_;
  Declarations outputs_;
  AnyTensors state_;                     ///< Under the inputs' names.
  std::shared_ptr<const void> strings_;  ///< Those in the state.
};

}  // namespace infer
