#include "graph/data/float_format.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace infer {

int64_t FloatFormat::greatest_code() const {
  const int64_t reserved = specials == Specials::Ieee ? 1 << mantissa_bits : specials == Specials::NanOnTop ? 1 : 0;
  return sign_bit() - 1 - reserved;
}

int64_t FloatFormat::nan_code() const {
  if (specials == Specials::None) return 0;
  return specials == Specials::NanForMinus0 ? sign_bit() : sign_bit() - 1;
}

double FloatFormat::decode(int64_t code) const {
  using Limits = std::numeric_limits<double>;
  if (specials == Specials::NanForMinus0 && code == nan_code()) return Limits::quiet_NaN();
  const double sign = (code & sign_bit()) != 0 ? -1 : 1;
  code &= sign_bit() - 1;
  if (code > greatest_code()) {
    return specials == Specials::Ieee && code == overflow_code() ? sign * Limits::infinity() : Limits::quiet_NaN();
  }
  // Subnormals share the lowest exponent of the normal numbers, and lack their leading one.
  const int exponent = std::max(static_cast<int>(code >> mantissa_bits), mantissa_bits > 0 ? 1 : 0);
  const int64_t significand = code - (exponent - 1) * (int64_t{1} << mantissa_bits);
  return sign * std::ldexp(significand, exponent - bias - mantissa_bits);
}

int64_t FloatFormat::encode(double value) const {
  if (std::isnan(value)) return nan_code();
  int64_t code = overflow_code();
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), (mantissa_bits > 0 ? 1 : 0) - bias) + bias;
    const int64_t significand = std::llrint(std::ldexp(std::fabs(value), mantissa_bits + bias - exponent));
    code = std::clamp<int64_t>((exponent - 1) * (int64_t{1} << mantissa_bits) + significand, 0, code);
  }
  const bool has_sign = mantissa_bits > 0 && (code != 0 || specials != Specials::NanForMinus0);
  return has_sign && std::signbit(value) ? code | sign_bit() : code;
}

}  // namespace infer
