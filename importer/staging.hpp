#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/builder/builder.hpp"

namespace infer {

/// Work that only the host can do, such as splitting strings. It may outlive the import that made it.
using HostStep = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// A loop whose body is imported once.
struct Repetition {
  Extent rounds;  ///< At least one.
  /// Whether the first of the state is a bool, which ends the loop early by being false after a round.
  bool has_condition = false;
  std::vector<Value> state;
  /// Takes the state to the next, and then gives any tensors to keep.
  std::function<std::vector<Value>(const std::vector<Value>&)> round;
};

/// Runs the part of a model that is imported so far, where the rest depends on its results. `live` are the values that
/// later nodes are known to need, and so are worth keeping if they are computed on the way.
class Staging {
 public:
  virtual ~Staging() = default;

  /// The elements of a value that decides a shape, a branch or a trip count. The rest of the import depends on them.
  virtual Tensor read(Value value, const std::vector<ValueId>& live) = 0;
  /// The same for a few sizes or positions, on whose values the rest need not depend: they may come back open.
  virtual Extents read_sizes(Value value, const std::vector<ValueId>& live) = 0;
  /// The results of a host step, as new inputs of the graph. The rest of the import depends only on their shapes.
  virtual std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                                     const std::vector<ValueId>& live) = 0;

  /// Whether a loop of this length is better written out than repeated.
  virtual bool should_unroll(Extent steps) const = 0;
  /// The last state, and then each kept tensor of all the rounds, joined along its first axis: new inputs of the
  /// graph. Nothing, if a round changes the state's shapes, or decides anything by it. To need more than `most_rounds`
  /// is a ModelError.
  virtual std::optional<std::vector<Value>> repeat(const Repetition& repetition, int64_t most_rounds,
                                                   const std::vector<ValueId>& live) = 0;

  // For a loop that can be neither written out nor repeated, because its state grows. Its steps share their kernels if
  // each takes its sizes as new symbols.
  virtual Extent reopened(Extent extent) = 0;
  /// The same values, as new inputs of the graph whose extents are reopened where they differ from those of `earlier`.
  virtual std::vector<Value> reopened(const std::vector<Value>& values, const std::vector<Value>& earlier,
                                      const std::vector<ValueId>& live) = 0;
};

}  // namespace infer
