// The arithmetic of dot_routine.hpp. A CPU keeps a vector of sums for each result, and a GPU's lane keeps one.

#if HAS_VECTOR_TOTALS

INLINE float8 OWN(add_products)(float8 total, float8 left, float8 right) { return total + left * right; }

#else

INLINE float OWN(add_products)(float total, float8 left, float8 right) {
  total = total + left.s0 * right.s0 + left.s1 * right.s1 + left.s2 * right.s2 + left.s3 * right.s3;
  return total + left.s4 * right.s4 + left.s5 * right.s5 + left.s6 * right.s6 + left.s7 * right.s7;
}

#endif

INLINE float OWN(sum)(float8 values) {
  const float4 halves = values.lo + values.hi;
  return (halves.x + halves.y) + (halves.z + halves.w);
}

// The eight codes of a word, less a whole zero point. Under the right exponent, the bits of a code count as units where
// they lie, so it needs neither a shift of its own nor a conversion, which GPUs do slowly.
INLINE float8 OWN(centred_codes)(uint word, float zero_point) {
  const uint8 masks = (uint8)(0xf, 0xf0, 0xf00, 0xf000, 0xf, 0xf0, 0xf00, 0xf000);
  const float8 units = (float8)(0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f, 0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f);
  const uint8 fields = (uint8)word >> (uint8)(0, 0, 0, 0, 16, 16, 16, 16) & masks;
  return as_float8(fields | as_uint8(units)) - (units + zero_point);
}

// Adds up each of `count` rows of LANES floats into its first. Rows are one float longer, which spreads them over the banks.
INLINE void OWN(add_up_lanes)(__local float* scratch, uint lane, uint count) {
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane < count) {
    __local float* const row = scratch + lane * (LANES + 1);
    float8 sums = 0;
    for (uint first = 0; first + 8 <= LANES; first += 8) sums += vload8(0, row + first);
    row[0] = OWN(sum)(sums);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
