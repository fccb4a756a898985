// What all products' tiles share: their record, and how results become the words that are stored, and back.

INLINE __local const ProductTile* product_of(__local const Tile* tile) { return (__local const ProductTile*)tile->own; }

// Exact for numbers as small as a box's, in a fraction of the instructions that a division of integers takes.
INLINE uint small_quotient(uint dividend, uint divisor) { return approximate_divide(dividend + 0.5f, divisor); }

#define INFINITE_HALF 0x7C00
INLINE bool has_infinite_half(uint pair) { return (pair & 0x7FFF) == INFINITE_HALF || (pair >> 16 & 0x7FFF) == INFINITE_HALF; }

// The greater magnitude of each half.
INLINE uint peak_of_halves(uint first, uint second) {
#if CAPABILITY >= 86
  asm("max.xorsign.abs.f16x2 %0, %0, %1;" : "+r"(first) : "r"(second));
  return first;
#else
  // An infinity stays one, and nothing else matters.
  return has_infinite_half(second) ? second : first;
#endif
}

// Keeps the first `count` of two halves.
INLINE uint first_halves(uint pair, int count) { return count >= 2 ? pair : count == 1 ? pair & 0xFFFF : 0; }

// Rounds to even and saturates. The assembler makes one instruction of each pair.
#define PACK_BYTES(type, word, low, high)                                                                      \
  asm("{ .reg .s32 a, b, c, d; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.rni.s32.f32 c, %3; "          \
      "cvt.rni.s32.f32 d, %4; cvt.pack.sat." type ".s32.b32 %0, d, c, 0; cvt.pack.sat." type ".s32.b32 %0, b, a, %0; }" \
      : "=r"(word)                                                                                             \
      : "f"(low.x), "f"(low.y), "f"(high.x), "f"(high.y))

INLINE uint pack_bytes(float2 low, float2 high, const bool are_signed) {
  uint word;
  if (are_signed) {
    PACK_BYTES("s8", word, low, high);
  } else {
    PACK_BYTES("u8", word, low, high);
  }
  return word;
}

// The low or high two bytes of a word. Behind 0x64 a byte is the half 1024 + byte, which is quicker than converting it.
INLINE float2 unpack_bytes(uint word, const bool is_high, const bool are_signed) {
  uint pair;
  asm("prmt.b32 %0, %1, 0x64, %2; sub.f16x2 %0, %0, %3;"
      : "=r"(pair)
      : "r"(are_signed ? word ^ 0x80808080 : word), "r"(is_high ? 0x4342 : 0x4140), "r"(are_signed ? 0x64806480 : 0x64006400));
  return unpack_halves(pair);
}
