#pragma once

#include <functional>
#include <map>
#include <span>

#include "graph/builder/builder.hpp"

namespace infer {

/// Given a node's copy in the new graph, and its place in the old one, returns the copy or a value to take its place.
/// The copy's inputs have been rewritten already.
using Rule = std::function<Value(Value copy, ValueId original)>;

/// Applies a rule to each node in order. A replacement inherits the name of the value that it equals, and new nodes
/// inherit the origins of the node that was being rewritten.
Graph rewrite(const Graph& graph, const Rule& rule);
/// The same in another order, which has each node after its inputs.
Graph rewrite(const Graph& graph, std::span<const ValueId> order, const Rule& rule);

/// A new node like `value`, but for one of its inputs.
Value with_input(Value value, size_t which, Value input);

/// Records that `value` does the work of these nodes of the model too, and returns it.
Value with_origins(Value value, const std::vector<int>& origins);

/// A stored copy of `value`, which comes from no node of the model.
Value reordered(Value value, Storage storage);

/// Makes each reordered copy of a value once.
class Reorders {
 public:
  Value find_or_add(Value value, const Storage& storage);

 private:
  std::map<ValueId, std::vector<Value>> copies_;
};

}  // namespace infer
