#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "graph/builder/builder.hpp"

// Two pointwise convolutions that are added, as a bottleneck's last one and its shortcut are, equal one over the
// channels of both. Neither result then goes to memory and back.

namespace infer {

struct Branch {
  ValueId product;
  std::optional<ValueId> bias;
};
using Branches = std::array<Branch, 2>;

/// The terms of a sum, if they are such convolutions, and nothing else needs them.
std::optional<Branches> branches_of(const Graph& graph, const Uses& uses, ValueId sum);

/// The pixels of `operand` that a pointwise convolution would read.
Value pixels_for(Value layer, Value operand);

/// What equals `sum` with a single convolution, which `revise` may replace. `copies` has the branches' values in the
/// graph of `sum`.
Value merged_sum(Value sum, const Branches& branches, std::span<const Value> copies,
                 const std::function<Value(Value)>& revise = std::identity());

}  // namespace infer
