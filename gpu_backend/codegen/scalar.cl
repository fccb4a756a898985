// The scalar functions that OpenCL C lacks, or is slow at.

// A negative exponent gives the reciprocal, truncated.
INLINE long integer_power(long base, long exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  ulong power = 1;
  ulong square = base;
  for (ulong bits = abs(exponent); bits != 0; bits /= 2, square *= square) {
    if (bits % 2 != 0) power *= square;
  }
  return power;
}

// A CPU's library takes erf one element at a time, through branches. This becomes vector code, and is within four units
// in the last place. The polynomials are least-squares fits: of erf(x) / x below 1, and of erfc(x)^(-1/8) from there
// on.
INLINE float float_erf(float value) {
#if HAS_PTX
  return erf(value);
#else
  const float square = value * value;
  float small = -0.000801885908f + square * 7.88250036e-05f;
  small = 0.112835974f + square * (-0.0268543288f + square * (0.00518931262f + square * small));
  small = 1.12837911f + square * (-0.37612626f + square * small);

  const float past = (square > 16 ? 4 : fabs(value)) - 1;
  float root = 0.00296508218f + past * (-0.000823419949f + past * 0.000228339442f);
  root = 0.057454817f + past * (0.0168632288f + past * (0.00155092834f + past * root));
  root = 1.26011217f + past * (0.415671349f + past * (0.201421767f + past * root));
  root *= root;
  root *= root;
  const float large = 1 - 1 / (root * root);
  return (square < 1 ? small : large) * (square < 1 ? value : value < 0 ? -1 : 1);
#endif
}

// Rounds to even and saturates, to at most 16 bits. Floats near 1.5 * 2^23 are whole numbers, so the sum does the
// rounding, without the branches that convert_int_rte has on a CPU.
INLINE int quantize(float value, float lowest, float highest) {
  const float bounded = value > highest ? highest : value >= lowest ? value : value < lowest ? lowest : 0;
  return as_int(bounded + 0x1.8p23f) - as_int(0x1.8p23f);
}

INLINE ushort encode_half(float value) {
  ushort code;
  vstore_half(value, 0, (half*)&code);
  return code;
}

INLINE float decode_half(ushort code) { return vload_half(0, (half*)&code); }

// The other narrow floats, as graph/data/float_format.hpp describes them. All but the first argument are literals.

INLINE float decode_float(int code, int mantissa_bits, int bias, int sign_bit, int greatest, int overflow, int nan) {
  const int magnitude = code & (sign_bit - 1);
  const int exponent = max(magnitude >> mantissa_bits, min(mantissa_bits, 1));
  float value = ldexp((float)(magnitude - (exponent - 1) * (1 << mantissa_bits)), exponent - bias - mantissa_bits);
  // A code for overflow that is not NaN's is infinity.
  if (magnitude > greatest) value = magnitude == overflow && overflow != nan ? INFINITY : NAN;
  return code == nan && nan > greatest ? NAN : (code & sign_bit) != 0 ? -value : value;
}

INLINE int encode_float(float value, int mantissa_bits, int bias, int sign_bit, int greatest, int overflow, int nan) {
  if (isnan(value)) return nan;
  int code = overflow;
  if (isfinite(value)) {
    const int exponent = max(ilogb(value), min(mantissa_bits, 1) - bias) + bias;
    const int significand = convert_int_rte(ldexp(fabs(value), mantissa_bits + bias - exponent));
    code = clamp((exponent - 1) * (1 << mantissa_bits) + significand, 0, overflow);
  }
  const bool has_sign = mantissa_bits > 0 && (code != 0 || nan != sign_bit);
  return has_sign && signbit(value) ? code | sign_bit : code;
}
