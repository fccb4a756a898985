#pragma once

#include "graph/data/data_type.hpp"

namespace infer {

/// The type that ONNX gives this number. Throws a ModelError for a number that it does not, and for complex types.
DataType element_type(int64_t onnx_number);
int onnx_number_of(DataType type);

}  // namespace infer
