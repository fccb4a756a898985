// Implicit GEMM in OpenCL C 1.2, over the functions of product_functions.hpp.
//
//                     TILE_COLUMNS           A group sums one tile, TILE_DEPTH steps at a time. While it works on the
//                   +--------------+         slices in local memory, the next ones are on their way to registers.
//       TILE_DEPTH  |    right     |
//      +----------+ +--------------+         A work-item sums ROW_BLOCKS x COLUMN_BLOCKS blocks of 4 x 4. Its blocks
//      |          | | ##    ##     |         lie a group's width apart, so that neighbouring work-items read
//      |   left   | |              | TILE_   neighbouring vectors of local memory.
//      |          | | ##    ##     | ROWS
//      +----------+ +--------------+

#define ITEMS_DOWN (TILE_ROWS / 4 / ROW_BLOCKS)
#define ITEMS_ACROSS (TILE_COLUMNS / 4 / COLUMN_BLOCKS)
#define ITEMS_IN_GROUP (ITEMS_DOWN * ITEMS_ACROSS)
#define LEFT_LOADS (TILE_ROWS * TILE_DEPTH / 4 / ITEMS_IN_GROUP)
#define RIGHT_LOADS (TILE_COLUMNS * TILE_DEPTH / 4 / ITEMS_IN_GROUP)

__kernel __attribute__((reqd_work_group_size(ITEMS_IN_GROUP, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  // With room for two SLICES of each operand, a round needs only one barrier.
  // The left slice is transposed on its way in, and the extra vector spreads those writes over the banks.
  __local FACTORS(4) left[SLICES][TILE_DEPTH][TILE_ROWS / 4 + 1];
  __local FACTORS(4) right[SLICES][TILE_DEPTH][TILE_COLUMNS / 4];

  ACROSS_BARRIERS uint item = get_local_id(0);
  // Four neighbours make a square. NVIDIA's local memory gives them their vectors in half the time that a line takes.
  ACROSS_BARRIERS uint down = item / (2 * ITEMS_ACROSS) * 2 + item / 2 % 2;
  ACROSS_BARRIERS uint across = item % (2 * ITEMS_ACROSS) / 4 * 2 + item % 2;
  const INDEX column_tiles = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const INDEX row_tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  const INDEX tile = get_group_id(0);
  const INDEX first_columns = tile % column_tiles * (TILE_COLUMNS / 4);
  const INDEX first_row = tile / column_tiles % row_tiles * TILE_ROWS;
  const INDEX batch = tile / column_tiles / row_tiles;

  SUMS(4) sums[ROW_BLOCKS * 4][COLUMN_BLOCKS] = {{0}};
  FACTORS(4) next_left[LEFT_LOADS];
  FACTORS(4) next_right[RIGHT_LOADS];

  // Round n fetches slice n and multiplies slice n - 1.
  for (INDEX first_step = 0; first_step < DEPTH + TILE_DEPTH; first_step += TILE_DEPTH) {
    const uint written = first_step / TILE_DEPTH % SLICES, read = SLICES - 1 - written;
    if (first_step < DEPTH) {
#pragma unroll UNROLLED_MOVES
      for (uint load = 0; load < LEFT_LOADS; ++load) {
        const uint place = load * ITEMS_IN_GROUP + item;
        next_left[load] = OWN(load_left)(batch, first_row + place / (TILE_DEPTH / 4),
                                         first_step / 4 + place % (TILE_DEPTH / 4), ARGUMENTS);
      }
#pragma unroll UNROLLED_MOVES
      for (uint load = 0; load < RIGHT_LOADS; ++load) {
        const uint place = load * ITEMS_IN_GROUP + item;
        next_right[load] = OWN(load_right)(batch, first_step + place / (TILE_COLUMNS / 4),
                                           first_columns + place % (TILE_COLUMNS / 4), ARGUMENTS);
      }
    }

    if (first_step > 0) {
#pragma unroll UNROLLED_STEPS
      for (uint step = 0; step < TILE_DEPTH; ++step) {
#pragma unroll
        for (uint row = 0; row < ROW_BLOCKS; ++row) {
          const FACTORS(4) factors = left[read][step][row * ITEMS_DOWN + down];
#pragma unroll
          for (uint column = 0; column < COLUMN_BLOCKS; ++column) {
            const FACTORS(4) weights = right[read][step][column * ITEMS_ACROSS + across];
            sums[row * 4][column] = OWN(multiply_add)(sums[row * 4][column], factors.x, weights);
            sums[row * 4 + 1][column] = OWN(multiply_add)(sums[row * 4 + 1][column], factors.y, weights);
            sums[row * 4 + 2][column] = OWN(multiply_add)(sums[row * 4 + 2][column], factors.z, weights);
            sums[row * 4 + 3][column] = OWN(multiply_add)(sums[row * 4 + 3][column], factors.w, weights);
          }
        }
      }
    }

#if SLICES == 1
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    if (first_step >= DEPTH) break;
#endif
#pragma unroll UNROLLED_MOVES
    for (uint load = 0; load < LEFT_LOADS; ++load) {
      const uint place = load * ITEMS_IN_GROUP + item;
      const uint step = place % (TILE_DEPTH / 4) * 4;
      const uint row = place / (TILE_DEPTH / 4);
      ((__local FACTORS()*)left[written][step])[row] = next_left[load].x;
      ((__local FACTORS()*)left[written][step + 1])[row] = next_left[load].y;
      ((__local FACTORS()*)left[written][step + 2])[row] = next_left[load].z;
      ((__local FACTORS()*)left[written][step + 3])[row] = next_left[load].w;
    }
#pragma unroll UNROLLED_MOVES
    for (uint load = 0; load < RIGHT_LOADS; ++load) {
      const uint place = load * ITEMS_IN_GROUP + item;
      right[written][place / (TILE_COLUMNS / 4)][place % (TILE_COLUMNS / 4)] = next_right[load];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#pragma unroll UNROLLED_MOVES
  for (uint row = 0; row < ROW_BLOCKS * 4; ++row) {
#pragma unroll UNROLLED_MOVES
    for (uint column = 0; column < COLUMN_BLOCKS; ++column) {
      OWN(store_results)(batch, first_row + (row / 4 * ITEMS_DOWN + down) * 4 + row % 4,
                         first_columns + column * ITEMS_ACROSS + across, sums[row][column], ARGUMENTS);
    }
  }
}
