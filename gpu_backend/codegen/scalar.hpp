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
/// Writes `values`, which are of `type`, side by side at `pointer`. A finite value that is narrowed stays finite.
std::string store_statement(DataType type, DataType stored, std::span<const std::string> values,
                            std::string_view pointer);

}  // namespace infer
