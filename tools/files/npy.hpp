#pragma once

#include <string>
#include <string_view>

#include "graph/data/tensor.hpp"

// NumPy's .npy format, versions 1 to 3.

namespace infer {

/// Takes either byte order, and C or Fortran order. Throws a UsageError that names `source`.
Tensor decode_npy(std::string_view bytes, std::string_view source);

/// The tensor in a type that NumPy has: its own, or else f32 or i8. Throws a UsageError for strings.
Tensor in_numpy_type(const Tensor& tensor);

std::string encode_npy(const Tensor& tensor);

/// What comes before the elements. Its length does not depend on the first extent, so a file can grow along that axis.
std::string npy_header(DataType type, const Shape& shape);

}  // namespace infer
