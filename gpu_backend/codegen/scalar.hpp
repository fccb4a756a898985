#pragma once

#include <span>
#include <string>
#include <string_view>

#include "graph/function.hpp"

// Types, numbers and scalar functions, as OpenCL C spells them.

namespace infer {

/// The type in which kernels compute with values of `type`. The narrow floats are widened to float.
std::string_view compute_type(DataType type);
/// The type of an element in memory.
std::string_view memory_type(DataType type);

/// The letter that starts an integer type's name in PTX.
inline char ptx_sign(DataType type) { return is_unsigned(type) ? 'u' : 's'; }

std::string literal(DataType type, Scalar value);

/// `function` of `operands`, which are names or literals of `operand_type`, as an expression of `result_type`.
std::string call(Function function, DataType operand_type, DataType result_type, std::span<const std::string> operands);

/// Reads `width` elements at `pointer`, which is aligned to all of them, as a scalar or vector of the compute type.
std::string load_expression(DataType stored, int width, std::string_view pointer);
/// Reports it if any of 1, 2, 4 or 8 floats is too large for a half.
std::string overflow_check(std::span<const std::string> values);
/// Writes `values`, which are of the compute type, side by side at `pointer`.
std::string store_statement(DataType stored, std::span<const std::string> values, std::string_view pointer);

}  // namespace infer
