#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>

namespace infer {

enum class DataType {
  Bool,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  F16,
  F32,
  F64,
  // The floats that graph/data/float_format.hpp describes. F4E2M1 takes a whole byte.
  BF16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  F8E8M0,
  F4E2M1,
  // These take a whole byte too, in which they read as an i8 or a u8 would.
  I4,
  U4,
  I2,
  U2,
  String,  ///< The number that graph/data/strings.hpp gives a text.
};

/// One element: a double for the float types, else an integer. A u64 keeps its bit pattern.
using Scalar = std::variant<int64_t, double>;

/// The name that users see: "f32", "u8", "bool".
std::string_view name_of(DataType type);
/// The bytes that an element takes in memory.
int64_t size_of(DataType type);
/// The bits that an element needs, and takes in a file that packs them.
int bits_of(DataType type);
bool is_float(DataType type);
bool is_unsigned(DataType type);
inline bool is_byte(DataType type) { return type == DataType::I8 || type == DataType::U8; }

/// The least and greatest values of a type: infinities, for the floats that have them.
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
