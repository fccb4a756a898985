// A product with a few rows, over the functions of product_functions.hpp. Reading the right operand is nearly all of
// its work, so the depth is split to give the device enough loads at once.
//
// A group sums a panel of 16 columns. Four work-items lie across it, and DEPTH_LANES of those fours take turns along
// the depth. Their sums then meet in a fixed tree, so every run gives the same bits.

__kernel __attribute__((reqd_work_group_size(4 * DEPTH_LANES, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  __local SUMS(4) partial[ROWS][4 * DEPTH_LANES];

  const uint item = get_local_id(0);
  const INDEX panels = (COLUMNS + 15) / 16;
  const INDEX batch = get_group_id(0) / panels;
  ACROSS_BARRIERS INDEX columns = get_group_id(0) % panels * 4 + item % 4;

  SUMS(4) sums[ROWS] = {0};
#pragma unroll 2
  for (INDEX steps = item / 4; steps * 4 < DEPTH; steps += DEPTH_LANES) {
    FACTORS(4) right[4];
#pragma unroll
    for (uint step = 0; step < 4; ++step) right[step] = OWN(load_right)(batch, steps * 4 + step, columns, ARGUMENTS);
#pragma unroll
    for (uint row = 0; row < ROWS; ++row) {
      const FACTORS(4) left = OWN(load_left)(batch, row, steps, ARGUMENTS);
      sums[row] = OWN(multiply_add)(sums[row], left.x, right[0]);
      sums[row] = OWN(multiply_add)(sums[row], left.y, right[1]);
      sums[row] = OWN(multiply_add)(sums[row], left.z, right[2]);
      sums[row] = OWN(multiply_add)(sums[row], left.w, right[3]);
    }
  }

#pragma unroll
  for (uint row = 0; row < ROWS; ++row) partial[row][item] = sums[row];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint distance = 2 * DEPTH_LANES; distance >= 4; distance /= 2) {
    if (item < distance) {
      for (uint row = 0; row < ROWS; ++row) partial[row][item] += partial[row][item + distance];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (item / 4 < ROWS) OWN(store_results)(batch, item / 4, columns, partial[item / 4][item % 4], ARGUMENTS);
}
