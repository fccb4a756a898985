// The workers' part of a product with a few rows, whose time goes into reading its weights. They come straight into
// registers, and the first two rounds of them are on their way before the tile waits for its inputs.
//
// dots_scratch.cl has the words. The host defines OWN(run_at), which says where a run lies, OWN(stage_left), which computes
// one lane's share of a row of the left operand for OWN(put_left), and OWN(finish), the epilogue of one sum.

INLINE void OWN(load)(OWN(Round)* weights, DotsTile own, uint round, PARAMETERS) {
#pragma unroll
  for (uint unit = 0; unit < UNITS; ++unit) {
    const uint first = own.first + OWN(first_column)(round) + unit * 8;
    if (first >= own.end) {
      // The compiler would keep what is undefined in registers, through all other tiles too.
#pragma unroll
      for (uint turn = 0; turn < TURNS; ++turn) weights->words[unit][turn] = 0;
      continue;
    }
    // Past the ends it reads the last again, where the left operand is zero or the sum is not stored.
    const uint column = min(first + lane_number() / 8, own.end - 1);
#pragma unroll
    for (uint turn = 0; turn < TURNS; ++turn) {
      const uint wanted = OWN(first_run)(round) + turn * 32;
      weights->words[unit][turn] = stream_in(OWN(run_at)(column, RUNS == PADDED_RUNS ? wanted : min(wanted, RUNS - 1u), ARGUMENTS));
    }
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const DotsTile own = *(__local const DotsTile*)tile->own;
  __local OWN(Scratch)* scratch = scratch_of(pipeline);
  OWN(Round) even, odd;
  OWN(load)(&even, own, 0, ARGUMENTS);
  if (ROUNDS > 1) OWN(load)(&odd, own, 1, ARGUMENTS);
  hand_scratch_over();
#if IS_PACKED
  OWN(stage_blocks)(own, scratch, ARGUMENTS);
#endif
  begin_own_accesses(pipeline);
  OWN(stage_left)(get_local_id(0) / ROW_LANES, get_local_id(0) % ROW_LANES, scratch, ARGUMENTS);
  sync_workers();

#pragma unroll 1
  for (uint round = 0; round < ROUNDS; round += 2) {
    OWN(multiply)(&even, own, round, scratch);
    if (ROUNDS > 2) OWN(load)(&even, own, round + 2, ARGUMENTS);
    if (ROUNDS > 1) OWN(multiply)(&odd, own, round + 1, scratch);
    if (ROUNDS > 2) OWN(load)(&odd, own, round + 3, ARGUMENTS);
  }
  sync_workers();

  for (uint item = get_local_id(0); item < ROWS * TILE_COLUMNS; item += WORKERS) {
    const uint row = item / TILE_COLUMNS, column = item % TILE_COLUMNS;
    if (own.first + column >= own.end) continue;
    float sum = 0;
#pragma unroll
    for (uint share = 0; share < PARTS * 4; ++share) sum += scratch->sums[share][row][column];
    OWN(finish)(own.first + column, row, sum, ARGUMENTS);
  }
  end_own_accesses(pipeline);
  hand_scratch_over();
}
