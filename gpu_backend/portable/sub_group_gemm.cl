// Direct convolution and GEMM for Intel's sub-groups, over the functions of product_functions.hpp.
//
// A sub-group of 16 sums TILE_ROWS x 32 results, with two columns in each lane. For each 32 steps, a lane loads two of
// them from every row, and the lanes read each other's registers. So it needs no local memory and no barrier, and in
// a layout with blocks of channels, each load of the sub-group is one run of memory.

__kernel __attribute__((reqd_work_group_size(16, 1, 1), intel_reqd_sub_group_size(16))) void OWN(run)(
    KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const uint lane = get_sub_group_local_id();
  const INDEX column_tiles = (COLUMNS + 31) / 32;
  const INDEX row_tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  const INDEX tile = get_group_id(0);
  const INDEX columns = tile % column_tiles * 16 + lane;
  const INDEX first_row = tile / column_tiles % row_tiles * TILE_ROWS;
  const INDEX batch = tile / column_tiles / row_tiles;

  float2 sums[TILE_ROWS] = {0};
  for (INDEX first_step = 0; first_step < DEPTH; first_step += 32) {
    float2 left[TILE_ROWS];
#pragma unroll
    for (uint row = 0; row < TILE_ROWS; ++row) {
      left[row] = OWN(load_left)(batch, first_row + row, first_step / 2 + lane, ARGUMENTS);
    }
#pragma unroll
    for (uint owner = 0; owner < 16; ++owner) {
      const float2 even = OWN(load_right)(batch, first_step + owner * 2, columns, ARGUMENTS);
      const float2 odd = OWN(load_right)(batch, first_step + owner * 2 + 1, columns, ARGUMENTS);
#pragma unroll
      for (uint row = 0; row < TILE_ROWS; ++row) {
        const float2 factors = intel_sub_group_shuffle(left[row], owner);
        sums[row] += factors.x * even;
        sums[row] += factors.y * odd;
      }
    }
  }

#pragma unroll
  for (uint row = 0; row < TILE_ROWS; ++row) OWN(store_results)(batch, first_row + row, columns, sums[row], ARGUMENTS);
}
