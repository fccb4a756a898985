// Implicit GEMM on the tensor cores of Ampere and later GPUs, over the functions of product_functions.hpp.
//
// Four warps sum one tile, each a quarter of it. A round covers 64 bytes of depth: 32 halves or 16 words. While the
// warps multiply one round's slices from local memory, the next round's are on their way to registers.
//
// The host defines TILE_ROWS, TILE_COLUMNS, INSTRUCTION, SUM_OPERAND and IS_HALF. A word is tf32, or four bytes.

#define VECTOR_ELEMENTS (IS_HALF ? 8 : 4)  // Elements in 16 bytes.
#define ROUND_STEPS (4 * VECTOR_ELEMENTS)
#define ROW_VECTORS (TILE_COLUMNS / VECTOR_ELEMENTS)
#define WARP_ROWS (TILE_ROWS / 32)        // Blocks of 16 rows in a warp's quarter.
#define WARP_COLUMNS (TILE_COLUMNS / 16)  // Blocks of 8 columns.
#define LEFT_VECTORS (TILE_ROWS / 32)
#define RIGHT_VECTORS (TILE_COLUMNS / 32)

#if IS_HALF

INLINE uint4 OWN(narrow)(float8 values) {
  return (uint4)(pack_halves(values.s01), pack_halves(values.s23), pack_halves(values.s45), pack_halves(values.s67));
}

// The right factors of 16 steps and 8 columns.
INLINE uint2 OWN(right_factors)(__local const uint4* first, uint pitch, uint lane) {
  uint low, high;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(low), "=r"(high)
               : "r"((uint)(size_t)(first + lane % 16 * pitch))
               : "memory");
  return (uint2)(low, high);
}

#else

INLINE uint4 OWN(narrow)(FACTORS(4) values) {
  if (HAS_BYTES) return as_uint4(values);
  return as_uint4((float4)(round_to_tf32(values.x), round_to_tf32(values.y), round_to_tf32(values.z), round_to_tf32(values.w)));
}

// Those of 8 steps and 8 columns.
INLINE uint2 OWN(right_factors)(__local const uint4* first, uint pitch, uint lane) {
  __local const uint* own = (__local const uint*)(first + lane % 4 * pitch) + lane / 4;
  return (uint2)(own[0], own[pitch * 16]);
}

#endif

// The left factors of 16 rows and 32 bytes of depth. Each lane names one row's 16 bytes.
INLINE void OWN(left_factors)(__local const uint4* row, uint factors[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(factors[0]), "=r"(factors[1]), "=r"(factors[2]), "=r"(factors[3])
               : "r"((uint)(size_t)row)
               : "memory");
}

INLINE void OWN(multiply)(SUMS() sums[4], const uint left[4], uint2 right) {
  asm("mma.sync.aligned." INSTRUCTION " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : SUM_OPERAND(sums[0]), SUM_OPERAND(sums[1]), SUM_OPERAND(sums[2]), SUM_OPERAND(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right.x), "r"(right.y));
}

__kernel __attribute__((reqd_work_group_size(128, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  // The extra vectors put the rows that are read together in different banks.
  const uint pitch = ROW_VECTORS + 8 / VECTOR_ELEMENTS;
  __local uint4 left[2][TILE_ROWS][5];
  __local uint4 right[2][ROUND_STEPS][ROW_VECTORS + 8 / VECTOR_ELEMENTS];

  const uint item = get_local_id(0), lane = item % 32;
  const uint own_row = item / 64 * (TILE_ROWS / 2), own_column = item / 32 % 2 * (TILE_COLUMNS / 2);
  const INDEX column_tiles = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const INDEX row_tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  const INDEX tile = get_group_id(0);
  const INDEX first_column = tile % column_tiles * TILE_COLUMNS;
  const INDEX first_row = tile / column_tiles % row_tiles * TILE_ROWS;
  const INDEX batch = tile / column_tiles / row_tiles;
  const INDEX rounds = (DEPTH + ROUND_STEPS - 1) / ROUND_STEPS;

  SUMS() sums[WARP_ROWS][WARP_COLUMNS][4] = {{{0}}};
  for (INDEX round = 0; round <= rounds; ++round) {
    // The last round fetches the slices before it again, which is cheaper than a branch.
    const INDEX fetched = min(round, rounds - 1);
    VECTOR_TYPE next_left[LEFT_VECTORS], next_right[RIGHT_VECTORS];
#pragma unroll
    for (uint load = 0; load < LEFT_VECTORS; ++load) {
      next_left[load] = OWN(load_left)(batch, first_row + load * 32 + item / 4, fetched * 4 + item % 4, ARGUMENTS);
    }
#pragma unroll
    for (uint load = 0; load < RIGHT_VECTORS; ++load) {
      const uint place = load * 128 + item;
      next_right[load] = OWN(load_right)(batch, fetched * ROUND_STEPS + place / ROW_VECTORS,
                                         first_column / VECTOR_ELEMENTS + place % ROW_VECTORS, ARGUMENTS);
    }

    const uint ready = ~round & 1;
#pragma unroll
    for (uint slice = 0; slice < 2 && round > 0; ++slice) {
      uint factors[WARP_ROWS][4];
#pragma unroll
      for (uint row = 0; row < WARP_ROWS; ++row) {
        OWN(left_factors)(&left[ready][own_row + row * 16 + lane % 16][slice * 2 + lane / 16], factors[row]);
      }
#pragma unroll
      for (uint column = 0; column < WARP_COLUMNS; ++column) {
        const uint2 weights = OWN(right_factors)(&right[ready][slice * 2 * VECTOR_ELEMENTS][(own_column + column * 8) / VECTOR_ELEMENTS], pitch, lane);
#pragma unroll
        for (uint row = 0; row < WARP_ROWS; ++row) OWN(multiply)(sums[row][column], factors[row], weights);
      }
    }

#pragma unroll
    for (uint load = 0; load < LEFT_VECTORS; ++load) left[round & 1][load * 32 + item / 4][item % 4] = OWN(narrow)(next_left[load]);
#pragma unroll
    for (uint load = 0; load < RIGHT_VECTORS; ++load) {
      const uint place = load * 128 + item;
      right[round & 1][place / ROW_VECTORS][place % ROW_VECTORS] = OWN(narrow)(next_right[load]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // A lane holds two neighbouring columns of each block, in two rows that are eight apart.
#pragma unroll
  for (uint row = 0; row < WARP_ROWS * 2; ++row) {
#pragma unroll
    for (uint column = 0; column < WARP_COLUMNS; ++column) {
      const SUMS()* pair = sums[row / 2][column] + row % 2 * 2;
      OWN(store_results)(batch, first_row + own_row + row * 8 + lane / 4, (first_column + own_column) / 2 + column * 4 + lane % 4,
                         (SUMS(2))(pair[0], pair[1]), ARGUMENTS);
    }
  }
}
