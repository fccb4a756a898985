#pragma once

#include "graph/builder/builder.hpp"

namespace infer {

/// The features of a head or the units of a gate, which lie side by side: how many they are, without and with zeros.
struct Run {
  int64_t length;
  int64_t padded;

  Extent widened(Extent extent) const { return extent / length * padded; }
};

/// With zeros after each run along an axis.
Value with_zeros(Value value, int axis, Run run);

/// A node like `value`, with its precision, but of other operands and with so many columns.
Value resized(Value value, const std::vector<Value>& inputs, Extent columns);

}  // namespace infer
