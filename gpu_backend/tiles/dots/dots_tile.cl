// The workers' part of a product with a few rows, whose time goes into reading its weights. They come straight into
// registers, and the first two rounds of them are on their way before the tile waits for its inputs.
//
// A run is 16 bytes of one column, and a unit is eight columns. A warp loads a piece: eight runs of each of four columns.
// Those are whole lines, which matters as each line in flight takes room in the multiprocessor's small cache. Two warps
// cover a unit, and such pairs take turns along the depth. A round is TURNS pieces of each of UNITS units, and a unit's
// depth takes PARTS rounds.
//
// The host also defines ROWS, RUNS (of a column), TILE_COLUMNS, IS_PACKED, and these functions:
//
//     OWN(run_at)      where a run lies
//     OWN(blocks_at)   the scales and zero points of four runs, if they are packed
//     OWN(stage_left)  computes one lane's share of a row of the left operand, for OWN(put_left)
//     OWN(finish)      the epilogue of one sum

typedef struct {
  uint4 words[UNITS][TURNS];
} OWN(Round);

// The first of this warp's columns in a round, and the first of this lane's runs.
INLINE uint OWN(first_column)(uint round) { return round / PARTS * UNITS * 8 + get_local_id(0) / 32 % 2 * 4; }
INLINE uint OWN(first_run)(uint round) { return round % PARTS * TURNS * 32 + get_local_id(0) / 64 * 8 + lane_number() % 8; }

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

#if IS_PACKED
INLINE void OWN(stage_blocks)(DotsTile own, __local OWN(Scratch)* scratch, PARAMETERS) {
  const uint quads = PADDED_RUNS / 4;
#pragma unroll 8
  for (uint first = 0; first < TILE_COLUMNS * quads; first += WORKERS) {
    const uint item = min(first + (uint)get_local_id(0), TILE_COLUMNS * quads - 1), column = item / quads;
    const float8 given = OWN(blocks_at)(min(own.first + column, own.end - 1), item % quads, ARGUMENTS);
    const float8 blocks = ((float8)(given.lo, -given.lo * given.hi)).s04152637;
    scratch->blocks[column][item % quads] =
        (uint4)(pack_halves(blocks.s01), pack_halves(blocks.s23), pack_halves(blocks.s45), pack_halves(blocks.s67));
  }
}
#endif

INLINE void OWN(multiply)(const OWN(Round)* weights, DotsTile own, uint round, __local OWN(Scratch)* scratch) {
  const uint row = lane_number() / 4, first = OWN(first_column)(round), run = OWN(first_run)(round);
  if (own.first + first >= own.end) return;
  // Few units would make one long chain of dependent products.
  const uint chains = UNITS < 4 && TURNS > 1 ? 2 : 1;
  float sums[UNITS][2][4] = {0};
#pragma unroll
  for (uint turn = 0; turn < TURNS; ++turn) {
#pragma unroll
    for (uint word = 0; word < (IS_PACKED ? 4 : 1); ++word) {
      __local const uint4* left = scratch->left[row % ROWS] + OWN(place_of)(run, 0) + OWN(place_of)(turn * 32, word);
      const uint4 early = left[0], late = left[4];
#pragma unroll
      for (uint unit = 0; unit < UNITS; ++unit) {
        uint4 right = weights->words[unit][turn];
#if IS_PACKED
        const uint words[4] = {right.x, right.y, right.z, right.w};
        right = decoded_pairs(words[word], ((__local uint*)scratch->blocks[first + unit * 8 + lane_number() / 8])[run + turn * 32]);
#endif
        add_steps(sums[unit][turn % chains], early, late, right);
      }
    }
  }
  __local float* to = scratch->sums[round % PARTS * 4 + get_local_id(0) / 64][row % ROWS] + first + lane_number() % 4;
#pragma unroll
  for (uint unit = 0; unit < UNITS; ++unit) {
    if (row < ROWS) to[unit * 8] = sums[unit][0][0] + sums[unit][0][3] + (sums[unit][1][0] + sums[unit][1][3]);
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const DotsTile own = *(__local const DotsTile*)tile->own;
  __local OWN(Scratch)* scratch = scratch_of(pipeline);
  OWN(Round) even, odd;
  OWN(load)(&even, own, 0, ARGUMENTS);
  OWN(load)(&odd, own, 1, ARGUMENTS);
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
    OWN(multiply)(&odd, own, round + 1, scratch);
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
  hand_scratch_over();
  end_own_accesses(pipeline);
}
