// A round of a product with a few rows, for weights that are halves.
//
// Any order of the steps gives the same sum, so a lane's weights are simply those that it has loaded. A piece is the
// instruction's left operand, in which each true column has four rows: the even and the odd pairs of steps, of its first
// and its last four runs. The eight columns on the right have those steps of two true rows.

INLINE void OWN(put_left)(__local OWN(Scratch)* scratch, uint row, uint run, float8 steps) {
  if (run >= PADDED_RUNS) return;
  scratch->left[row][run] = (uint4)(pack_halves(steps.s01), pack_halves(steps.s45), pack_halves(steps.s23), pack_halves(steps.s67));
}

INLINE void OWN(multiply)(const OWN(Round)* weights, DotsTile own, uint round, __local OWN(Scratch)* scratch) {
  if (own.first + OWN(first_column)(round) >= own.end) return;
  const uint lane = lane_number(), run = OWN(first_run)(round) / 8 * 8 + lane / 8 % 2 * 4 + lane % 4;
  // Few units would make one long chain of dependent products.
  const uint chains = UNITS < 4 ? 2 : 1;
#pragma unroll 1
  for (uint row = 0; row < (ROWS > 2 ? own.rows : ROWS); row += 2) {
    __local const uint2* left = (__local const uint2*)(scratch->left[(row + lane / 16) % ROWS] + run) + lane / 4 % 2;
    float sums[UNITS][2][4] = {0};
#pragma unroll
    for (uint turn = 0; turn < TURNS; ++turn) {
#pragma unroll
      for (uint unit = 0; unit < UNITS; ++unit) {
        const uint4 words = weights->words[unit][turn];
        const uint pairs[4] = {words.x, words.y, words.z, words.w};
        multiply_halves(sums[unit][turn % chains], pairs, left[turn * 64]);
      }
    }
    // Of a column's eight lanes, 0 and 5 have the first row's sums, and 2 and 7 the second's.
    const uint own_row = row + lane / 2 % 2;
    __local float* to = OWN(sums_of)(scratch, round, own_row % ROWS) + lane / 8;
#pragma unroll
    for (uint unit = 0; unit < UNITS; ++unit) {
      float sum = sums[unit][0][0] + sums[unit][0][3];
      if (chains == 2) sum += sums[unit][1][0] + sums[unit][1][3];
      sum += shuffle_xor(sum, 5);
      if ((lane & 5) == 0 && own_row < ROWS) to[unit * 8] = sum;
    }
  }
}
