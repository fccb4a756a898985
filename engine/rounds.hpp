#pragma once

#include <cstdint>
#include <vector>

#include "gpu_backend/executable.hpp"

namespace infer {

/// How a stage that is a loop's body runs again and again. Its first outputs are the state for the next round.
struct Rounds {
  Extent count;
  int64_t limit;  ///< To need more is a ModelError.
  bool has_condition;
  // What the state, and the stage's inputs, are in the whole graph.
  std::vector<ValueId> state;
  std::vector<ValueId> inputs;

  /// Starts from a tensor for each input. Gives the last state, and then each other output of all the rounds, joined
  /// along its first axis. `stays` is as for Executable::run.
  std::vector<AnyTensor> run(const Executable& body, std::vector<AnyTensor> tensors, const std::vector<bool>& stays,
                             SymbolValues values) const;
};

}  // namespace infer
