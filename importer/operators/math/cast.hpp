#pragma once

#include "graph/builder/builder.hpp"

namespace infer {

/// A cast in which an 8-bit float takes its greatest finite value in place of anything greater.
Value saturating_cast(Value x, DataType type);

}  // namespace infer
