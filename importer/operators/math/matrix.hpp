#pragma once

#include "graph/builder/builder.hpp"

namespace infer {

/// NumPy's matmul, in which either operand may be a vector.
Value matrix_product(Value left, Value right);

}  // namespace infer
