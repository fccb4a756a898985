#pragma once

#include <span>
#include <string_view>

#include "graph/data/data_type.hpp"

namespace infer {

/// The scalar functions that a Map applies. Operands share one type, except Where's condition.
enum class Function {
  // One operand.
  Cast,
  BitCast,   ///< Reads the same bits as another type of that size.
  Quantize,  ///< Rounds a float to even, and saturates it to an integer type. NaN gives 0.
  Negate,
  Abs,
  Not,
  Floor,
  Round,  ///< Ties go to even.
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
  Sigmoid,
  Expm1,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  // Two operands.
  Add,
  Subtract,
  Multiply,
  Divide,     ///< Integers truncate, and give 0 when divided by 0.
  Remainder,  ///< Has the dividend's sign.
  Power,
  Minimum,  ///< NaN wins, as it does in Maximum.
  Maximum,
  And,
  Or,
  Xor,
  ShiftLeft,  ///< Like ShiftRight, it gives 0 for a distance that is negative or past the type's width.
  ShiftRight,
  // Two operands and a boolean result.
  Equal,
  Less,
  LessEqual,
  // Three operands.
  Where,
};

std::string_view name_of(Function function);
int arity_of(Function function);
bool is_comparison(Function function);
/// Whether the function is defined on operands of this type.
bool accepts(Function function, DataType type);

/// The function on the host, for operands of `type`. The caller rounds the result to its own type.
Scalar apply(Function function, DataType type, std::span<const Scalar> operands);

}  // namespace infer
