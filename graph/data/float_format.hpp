#pragma once

#include <cstdint>
#include <optional>

#include "graph/data/data_type.hpp"

namespace infer {

/// A float that neither C++ nor OpenCL C has: from the top, a sign, an exponent and a mantissa.
struct FloatFormat {
  /// The codes that are no numbers.
  enum class Specials {
    Ieee,          ///< Infinities and NaNs, under the greatest exponent.
    NanOnTop,      ///< NaN, where exponent and mantissa are all ones.
    NanForMinus0,  ///< NaN, in the place of negative zero.
    None,
  };

  int exponent_bits;
  int mantissa_bits;  ///< Without any, the format holds only powers of two, and has neither sign nor zero.
  int bias;
  Specials specials;

  constexpr int bits() const { return exponent_bits + mantissa_bits + (mantissa_bits > 0 ? 1 : 0); }
  int64_t sign_bit() const { return int64_t{1} << (exponent_bits + mantissa_bits); }
  /// The codes of the greatest finite value, of what anything greater becomes, and of NaN, which is 0 if there is none.
  int64_t greatest_code() const;
  int64_t overflow_code() const { return greatest_code() + (specials == Specials::None ? 0 : 1); }
  int64_t nan_code() const;

  double decode(int64_t code) const;
  /// Rounds to nearest, ties to even.
  int64_t encode(double value) const;
};

/// Nothing for the other types.
constexpr std::optional<FloatFormat> float_format(DataType type) {
  using enum FloatFormat::Specials;
  switch (type) {
    case DataType::BF16: return FloatFormat{8, 7, 127, Ieee};
    case DataType::F8E4M3FN: return FloatFormat{4, 3, 7, NanOnTop};
    case DataType::F8E4M3FNUZ: return FloatFormat{4, 3, 8, NanForMinus0};
    case DataType::F8E5M2: return FloatFormat{5, 2, 15, Ieee};
    case DataType::F8E5M2FNUZ: return FloatFormat{5, 2, 16, NanForMinus0};
    case DataType::F8E8M0: return FloatFormat{8, 0, 127, NanOnTop};
    case DataType::F4E2M1: return FloatFormat{2, 1, 1, None};
    default: return std::nullopt;
  }
}

}  // namespace infer
