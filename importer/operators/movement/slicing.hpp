#pragma once

#include <vector>

#include "graph/builder/builder.hpp"

namespace infer {

/// Cuts `axis` into parts of these sizes, which must add up to its extent.
std::vector<Value> split(Value x, int axis, const Extents& sizes);

}  // namespace infer
