// The tensor cores as one warp uses them, which any NVIDIA GPU from Turing on can.

// Four 8 x 8 matrices of halves, in the arrangement of the tensor cores' sums. Each lane names one row of 16 bytes.
INLINE void load_matrices(uint row, uint pairs[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(row)
               : "memory");
}

INLINE void load_transposed_matrices(uint row, uint pairs[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(row)
               : "memory");
}

// Adds to 16 x 8 sums the products of 32 bytes of depth.
#define MULTIPLY_IN_WARP(shape_and_types, operand, sums, left, right)                                                 \
  asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"          \
      : operand((sums)[0]), operand((sums)[1]), operand((sums)[2]), operand((sums)[3])                                \
      : "r"((left)[0]), "r"((left)[1]), "r"((left)[2]), "r"((left)[3]), "r"((right).x), "r"((right).y))

INLINE void multiply_halves(float sums[4], const uint left[4], uint2 right) {
#if CAPABILITY >= 80
  MULTIPLY_IN_WARP("m16n8k16.row.col.f32.f16.f16.f32", "+f", sums, left, right);
#else
#pragma unroll
  for (int part = 0; part < 2; ++part) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[part * 2]), "r"(left[part * 2 + 1]), "r"(part == 0 ? right.x : right.y));
  }
#endif
}
