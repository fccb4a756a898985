#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>

namespace infer {

enum class DataType { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64 };

/// One element: a double for the float types, else an integer. A u64 keeps its bit pattern.
using Scalar = std::variant<int64_t, double>;

/// The name that users see: "f32", "u8", "bool".
std::string_view name_of(DataType type);
int64_t size_of(DataType type);
bool is_float(DataType type);
bool is_unsigned(DataType type);

/// The least and greatest values of a type: infinities for the floats.
Scalar lowest(DataType type);
Scalar highest(DataType type);

double to_double(Scalar value);
/// Truncates towards zero and saturates; NaN becomes 0.
int64_t to_integer(Scalar value);

Scalar load_element(DataType type, const std::byte* from);
/// Converts as a cast does: floats round to nearest, integers wrap, and anything but zero is true.
void store_element(DataType type, std::byte* to, Scalar value);
/// What `value` becomes once stored as `type`.
Scalar round_to(DataType type, Scalar value);

}  // namespace infer
