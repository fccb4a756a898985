// What all tiles of products with a few rows share.

// Weights are read once, so they pass the multiprocessor's cache by, and are the first to leave L2. That keeps the
// small things there, for which a layer waits. The compiler may not move the load.
INLINE uint4 stream_in(__global const void* from) {
  uint a, b, c, d;
#if CAPABILITY >= 80
  ulong policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "l"(from), "l"(policy));
#else
  asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "l"(from));
#endif
  return (uint4)(a, b, c, d);
}

INLINE uint multiply_add_pairs(uint left, uint right, uint addend) {
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(left) : "r"(right), "r"(addend));
  return left;
}

// The codes under `mask` as the last bits of halves whose last bit counts one: 1024 and more.
INLINE uint codes_as_halves(uint word, const uint mask) {
  asm("lop3.b32 %0, %0, %1, 0x64006400, 0xEA;" : "+r"(word) : "r"(mask));
  return word;
}

// A word's eight codes, times `scales` plus `offsets`, as the pairs (0, 4), (1, 5), (2, 6) and (3, 7).
INLINE uint4 decoded_pairs(uint word, uint scales, uint offsets) {
  const uint one = 0x3C003C00, sixteenth = 0x2C002C00, minus_1024 = 0xE400E400, minus_64 = 0xD400D400;
  uint pairs[4];
#pragma unroll
  for (int which = 0; which < 4; ++which) {
    const bool is_high = which % 2 != 0;
    const uint raised = codes_as_halves(word >> which / 2 * 8, is_high ? 0x00F000F0 : 0x000F000F);
    const uint codes = multiply_add_pairs(raised, is_high ? sixteenth : one, is_high ? minus_64 : minus_1024);
    pairs[which] = multiply_add_pairs(codes, scales, offsets);
  }
  return (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
}

// Eight steps of the left operand, as `add_steps` takes them.
INLINE uint4 left_pairs(float8 steps, const bool is_for_codes) {
  const float8 paired = is_for_codes ? steps.s04152637 : steps;
  return (uint4)(pack_halves(paired.s01), pack_halves(paired.s45), pack_halves(paired.s23), pack_halves(paired.s67));
}

// Any order of the steps gives the same sum, so a lane's operands are simply those that it has loaded. The instruction
// has sixteen rows: the upper eight take half of the steps, and the lower eight the other half.
INLINE void add_steps(float upper[4], float lower[4], uint4 left, uint4 right) {
  const uint pairs[4] = {left.x, left.y, left.z, left.w};
  multiply_halves(upper, pairs, right.lo);
  multiply_halves(lower, pairs, right.hi);
}
