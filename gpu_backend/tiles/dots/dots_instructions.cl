// What all tiles of products with a few rows share.

// Weights are read once, so they pass the multiprocessor's cache by, and are the first to leave L2. That keeps the
// small things there, for which a layer waits. The compiler may not move the load.
INLINE uint4 stream_in(__global const void* from) {
  uint a, b, c, d;
#if CAPABILITY >= 80
  ulong policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "l"(from), "l"(policy));
#else
  asm volatile("ld.global.nc.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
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

// A word's eight codes, times their block's scale plus its offset, as the pairs (0, 4), (1, 5), (2, 6) and (3, 7).
INLINE uint4 decoded_pairs(uint word, uint block) {
  uint scales, offsets;
  asm("{ .reg .b16 s, o; mov.b32 {s, o}, %2; mov.b32 %0, {s, s}; mov.b32 %1, {o, o}; }" : "=r"(scales), "=r"(offsets) : "r"(block));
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

// Any order of the steps gives the same sum, so a lane's weights are simply those that it has loaded. The instruction's
// eight columns are the first and the last 64 bytes of four true ones. Its upper eight rows hold the left operand's steps
// for the first, and its lower eight those for the last. So a lane's true sum is `sums[0] + sums[3]`.
INLINE void add_steps(float sums[4], uint4 early, uint4 late, uint4 right) {
  const uint pairs[2][4] = {{early.x, early.y, early.z, early.w}, {late.x, late.y, late.z, late.w}};
  multiply_halves(sums, pairs[0], right.lo);
  multiply_halves(sums, pairs[1], right.hi);
}
