#pragma once

#include <functional>
#include <vector>

#include "graph/builder/builder.hpp"

namespace infer {

/// Work that only the host can do, such as splitting strings. It may outlive the import that made it.
using HostStep = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Runs the part of a model that is imported so far, where the rest depends on its results. `live` are the values that
/// later nodes are known to need, and so are worth keeping if they are computed on the way.
class Staging {
 public:
  virtual ~Staging() = default;

  /// The elements of a value that decides a shape, a branch or a trip count. The rest of the import depends on them.
  virtual Tensor read(Value value, const std::vector<ValueId>& live) = 0;
  /// The results of a host step, as new inputs of the graph. The rest of the import depends only on their shapes.
  virtual std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                                     const std::vector<ValueId>& live) = 0;
};

}  // namespace infer
