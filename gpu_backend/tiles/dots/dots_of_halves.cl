// A round of a product with a few rows, for weights that are halves.
//
// Any order of the steps gives the same sum, so a lane's weights are simply those that it has loaded. They are the
// instruction's right operand, whose eight columns are then the first and the last 64 bytes of four true ones. Its upper
// eight rows hold the left operand's steps for the first, and its lower eight those for the last.

// Of the left operand's words for a run's first four steps. Those for the others lie four further on.
INLINE uint OWN(place_of)(uint run) { return run / 8 * 8 + run % 4; }

INLINE void OWN(put_left)(__local OWN(Scratch)* scratch, uint row, uint run, float8 steps) {
  if (run >= PADDED_RUNS) return;
  __local uint* to = (__local uint*)(scratch->left[row] + OWN(place_of)(run)) + run / 4 % 2;
  to[0] = pack_halves(steps.s01), to[2] = pack_halves(steps.s23);
  to[16] = pack_halves(steps.s45), to[18] = pack_halves(steps.s67);
}

INLINE void OWN(multiply)(const OWN(Round)* weights, DotsTile own, uint round, __local OWN(Scratch)* scratch) {
  if (own.first + OWN(first_column)(round) >= own.end) return;
  const uint row = lane_number() / 4;
  __local const uint4* left = scratch->left[row % ROWS] + OWN(place_of)(OWN(first_run)(round));
  // Few units would make one long chain of dependent products.
  const uint chains = UNITS < 4 ? 2 : 1;
  float sums[UNITS][2][4] = {0};
#pragma unroll
  for (uint turn = 0; turn < TURNS; ++turn) {
    const uint4 early = left[turn * 32], late = left[turn * 32 + 4];
    const uint pairs[2][4] = {{early.x, early.y, early.z, early.w}, {late.x, late.y, late.z, late.w}};
#pragma unroll
    for (uint unit = 0; unit < UNITS; ++unit) {
      multiply_halves(sums[unit][0], pairs[0], weights->words[unit][turn].lo);
      multiply_halves(sums[unit][chains - 1], pairs[1], weights->words[unit][turn].hi);
    }
  }
  __local float* to = OWN(sums_of)(scratch, round, row % ROWS) + lane_number() % 4;
#pragma unroll
  for (uint unit = 0; unit < UNITS; ++unit) {
    if (row < ROWS) to[unit * 8] = sums[unit][0][0] + sums[unit][0][3] + (sums[unit][1][0] + sums[unit][1][3]);
  }
}
