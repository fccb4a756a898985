#pragma once

#include <string_view>

#include "graph/data/tensor.hpp"

namespace infer {

/// A JSON list, or equally long lists in lists, of numbers or of strings. It is i64 if every number is an integer, else
/// f64. Throws a UsageError that names `source`.
Tensor decode_json_array(std::string_view text, std::string_view source);

}  // namespace infer
