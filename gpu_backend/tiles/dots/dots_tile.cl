// The workers' part of a product with a few rows, whose time goes into reading its weights. They come straight into
// registers, and the first two rounds of them are on their way before the tile waits for its inputs.
//
// A run is 16 bytes of one column. A warp loads a piece: four runs of each of the eight columns of a unit. The warps
// take turns along the depth. A round is TURNS pieces of each of UNITS units, and a unit's depth takes PARTS rounds.
//
// The host also defines ROWS, RUNS (of a column), TILE_COLUMNS, IS_PACKED, and these functions:
//
//     OWN(run_at)      where a run lies
//     OWN(block_at)    its scale and its zero point, if it is packed
//     OWN(stage_left)  computes one lane's share of a row of the left operand, for OWN(put_left)
//     OWN(finish)      the epilogue of one sum

typedef struct {
  uint4 words[UNITS][TURNS];
  float2 blocks[UNITS][TURNS];
} OWN(Round);

// The first of this lane's runs in a round.
INLINE uint OWN(first_run)(uint round) { return round % PARTS * TURNS * 32 + get_local_id(0) / 32 * 4 + lane_number() % 4; }

INLINE void OWN(load)(OWN(Round)* weights, DotsTile own, uint round, PARAMETERS) {
#pragma unroll
  for (uint unit = 0; unit < UNITS; ++unit) {
    const uint first = own.first + (round / PARTS * UNITS + unit) * 8;
    if (first >= own.end) {
      // The compiler would keep what is undefined in registers, through all other tiles too.
#pragma unroll
      for (uint turn = 0; turn < TURNS; ++turn) weights->words[unit][turn] = 0, weights->blocks[unit][turn] = 0;
      continue;
    }
    // Past the ends it reads the last again, where the left operand is zero or the sum is not stored.
    const uint column = min(first + lane_number() / 4, own.end - 1);
#pragma unroll
    for (uint turn = 0; turn < TURNS; ++turn) {
      const uint wanted = OWN(first_run)(round) + turn * 32;
      const uint run = RUNS == PADDED_RUNS ? wanted : min(wanted, RUNS - 1u);
      weights->words[unit][turn] = stream_in(OWN(run_at)(column, run, ARGUMENTS));
#if IS_PACKED
      weights->blocks[unit][turn] = OWN(block_at)(column, run, ARGUMENTS);
#endif
    }
  }
}

INLINE void OWN(multiply)(const OWN(Round)* weights, DotsTile own, uint round, __local OWN(Scratch)* scratch) {
  const uint row = lane_number() / 4;
  __local const uint4* left = scratch->left[row % ROWS] + OWN(place_of)(OWN(first_run)(round), 0);
#pragma unroll
  for (uint unit = 0; unit < UNITS; ++unit) {
    const uint first = (round / PARTS * UNITS + unit) * 8;
    if (own.first + first >= own.end) continue;
    float upper[4] = {0, 0, 0, 0}, lower[4] = {0, 0, 0, 0};
#pragma unroll
    for (uint turn = 0; turn < TURNS; ++turn) {
      const uint4 words = weights->words[unit][turn];
#if IS_PACKED
      const float2 block = weights->blocks[unit][turn];
      const uint scales = pack_halves((float2)block.s0), offsets = pack_halves((float2)(-block.s0 * block.s1));
      const uint each[4] = {words.x, words.y, words.z, words.w};
#pragma unroll
      for (uint word = 0; word < 4; ++word) {
        add_steps(upper, lower, left[OWN(place_of)(turn * 32, word)], decoded_pairs(each[word], scales, offsets));
      }
#else
      add_steps(upper, lower, left[turn * 32], words);
#endif
    }
    __local float* sums = scratch->sums[round % PARTS * 8 + get_local_id(0) / 32][row % ROWS] + first;
    if (row < ROWS) ((__local float2*)sums)[lane_number() % 4] = (float2)(upper[0] + lower[2], upper[1] + lower[3]);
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
    for (uint share = 0; share < PARTS * 8; ++share) sum += scratch->sums[share][row][column];
    OWN(finish)(own.first + column, row, sum, ARGUMENTS);
  }
  hand_scratch_over();
  end_own_accesses(pipeline);
}
