// The workers' part of a product with a few rows, whose time goes into reading its weights. They come straight into
// registers, and the first two rounds of them are on their way before the tile waits for its inputs.
//
// dots_scratch.cl has the words. The host defines OWN(run_at), which says where a run lies, OWN(stage_left), which computes
// one lane's share of a row of the left operand for OWN(put_left), and OWN(finish), the epilogue of one sum.

// `paced` is null once the tile's wait is over. Four-bit weights gain nothing by pacing.
INLINE void OWN(load)(OWN(Round)* weights, DotsTile own, uint round, const Pipeline* paced, uint start, PARAMETERS) {
  // Of two loops, NVIDIA's compiler may keep the outer one, and the weights in memory.
#pragma unroll
  for (uint piece = 0; piece < UNITS * TURNS; ++piece) {
    const uint unit = piece / TURNS, turn = piece % TURNS;
    const uint first = own.first + OWN(first_column)(round) + unit * 8, wanted = OWN(first_run)(round) + turn * 32;
    // Past the ends it reads the last again, where the left operand is zero or the sum is not stored.
    const uint column = min(first + lane_number() / 8, own.end - 1), run = RUNS == PADDED_RUNS ? wanted : min(wanted, RUNS - 1u);
    if (paced && !IS_PACKED && piece % 2 == 0) pace_weights(paced, start, round * UNITS * TURNS + piece);
    weights->words[unit][turn] = stream_in_if(first < own.end, OWN(run_at)(column, run, ARGUMENTS));
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const DotsTile own = *(__local const DotsTile*)tile->own;
  __local OWN(Scratch)* scratch = scratch_of(pipeline);
  OWN(Round) even, odd;
  const uint start = cycles();
  OWN(load)(&even, own, 0, pipeline, start, ARGUMENTS);
  if (ROUNDS > 1) OWN(load)(&odd, own, 1, pipeline, start, ARGUMENTS);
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
    if (ROUNDS > 2) OWN(load)(&even, own, round + 2, 0, 0, ARGUMENTS);
    if (ROUNDS > 1) OWN(multiply)(&odd, own, round + 1, scratch);
    if (ROUNDS > 2) OWN(load)(&odd, own, round + 3, 0, 0, ARGUMENTS);
  }
  sync_workers();

  for (uint item = get_local_id(0); item < ROWS * TILE_COLUMNS; item += WORKERS) {
    const uint row = item / TILE_COLUMNS, column = item % TILE_COLUMNS;
    if (own.first + column >= own.end || (ROWS > 2 && row >= own.rows)) continue;
    float sum = 0;
#pragma unroll
    for (uint share = 0; share < PARTS * 4; ++share) sum += scratch->sums[share][row][column];
    OWN(finish)(own.first + column, row, sum, ARGUMENTS);
  }
  end_own_accesses(pipeline);
  hand_scratch_over();
}
