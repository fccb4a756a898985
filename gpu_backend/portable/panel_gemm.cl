// Implicit GEMM for CPUs, over the functions of product_functions.hpp. A work-item sums a whole tile.
//
//                       16                   For each TILE_DEPTH steps, it copies its rows of the left operand into a
//                      +---+---+---+         dense array that stays in the second-level cache. Then it copies one panel
//       TILE_DEPTH     |###|   |   | right   of the right operand at a time, which stays in the first-level cache while
//      +----------+    +---+---+---+         it meets all those rows, STRIP_ROWS at a time, with the sums in registers.
//      |##########|    |###|   |   |
//      |   left   |    |   |   |   | TILE_   The copies take in layouts, windows, padding and halves, so the innermost
//      |          |    |   |   |   | ROWS    loop is the same for every problem.
//      +----------+    +---+---+---+
//                       TILE_PANELS
//
// Bytes are multiplied as floats, which is a CPU's fastest way. That is exact for TILE_DEPTH steps, and ints take it on.

INLINE void OWN(multiply_strip)(const float* left, const float16* panel, uint steps, SUMS(16)* sums) {
  float16 strip[STRIP_ROWS];
#pragma unroll
  for (uint row = 0; row < STRIP_ROWS; ++row) strip[row] = HAS_BYTES ? 0 : as_float16(sums[row]);
#pragma unroll 2
  for (size_t step = 0; step < steps; ++step) {
#pragma unroll
    for (uint row = 0; row < STRIP_ROWS; ++row) strip[row] += left[row * TILE_DEPTH + step] * panel[step];
  }
#pragma unroll
  for (uint row = 0; row < STRIP_ROWS; ++row) {
#if HAS_BYTES
    sums[row] += convert_int16(strip[row]);
#else
    sums[row] = strip[row];
#endif
  }
}

// The hint keeps a driver from making vectors of work-items instead. Unrolling the loops here would only
// lengthen the build.
__kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX all_panels = (COLUMNS + 15) / 16;
  const INDEX row_tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  const INDEX column_tiles = (all_panels + TILE_PANELS - 1) / TILE_PANELS;
  const INDEX tile = get_group_id(0);
  const INDEX first_row = tile % row_tiles * TILE_ROWS;
  const INDEX first_panel = tile / row_tiles % column_tiles * TILE_PANELS;
  const INDEX batch = tile / row_tiles / column_tiles;
  const uint rows = min((INDEX)TILE_ROWS, (INDEX)(ROWS - first_row + STRIP_ROWS - 1) / STRIP_ROWS * STRIP_ROWS);
  const uint panels = min((INDEX)TILE_PANELS, all_panels - first_panel);

  float8 left[TILE_ROWS][TILE_DEPTH / 8];
  float16 right[TILE_DEPTH];
  SUMS(16) sums[MOST_PANELS][TILE_ROWS];
#pragma unroll 1
  for (uint panel = 0; panel < panels; ++panel) {
#pragma unroll 1
    for (uint row = 0; row < rows; ++row) sums[panel][row] = 0;
  }

#pragma unroll 1
  for (INDEX first_step = 0; first_step < DEPTH; first_step += TILE_DEPTH) {
    const uint steps = min((INDEX)TILE_DEPTH, (INDEX)(DEPTH - first_step));
#pragma unroll 1
    for (uint row = 0; row < rows; ++row) {
#pragma unroll 1
      for (uint vector = 0; vector * 8 < steps; ++vector) {
        left[row][vector] = OWN(load_left)(batch, first_row + row, first_step / 8 + vector, ARGUMENTS);
      }
    }
#pragma unroll 1
    for (uint panel = 0; panel < panels; ++panel) {
#pragma unroll 1
      for (uint step = 0; step < steps; ++step) {
        right[step] = OWN(load_right)(batch, first_step + step, first_panel + panel, ARGUMENTS);
      }
#pragma unroll 1
      for (uint row = 0; row < rows; row += STRIP_ROWS) {
        OWN(multiply_strip)((const float*)left[row], right, steps, &sums[panel][row]);
      }
    }
  }

#pragma unroll 1
  for (uint row = 0; row < rows; ++row) {
#pragma unroll 1
    for (uint panel = 0; panel < panels; ++panel) {
      OWN(store_results)(batch, first_row + row, first_panel + panel, sums[panel][row], ARGUMENTS);
    }
  }
}
