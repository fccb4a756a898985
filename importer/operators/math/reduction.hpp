#pragma once

#include "graph/builder/builder.hpp"

namespace infer {

/// Where along `axis` the first, or the last, least or greatest element lies. A NaN counts as both.
Value extreme_position(Function function, Value x, int axis, bool last, bool keep_axis);

}  // namespace infer
