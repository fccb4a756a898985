// How a product with a few rows is shared out among the workers, and their local memory.
//
// A run is 16 bytes of one column, and a unit is eight columns. A warp loads a piece: eight runs of each of four columns.
// Those are whole lines, which matters as each line in flight takes room in the multiprocessor's small cache. Two warps
// cover a unit, and such pairs take turns along the depth. A round is TURNS pieces of each of UNITS units, and a unit's
// depth takes PARTS rounds.
//
// A row of the left operand is the work of ROW_LANES workers, and is padded with zeros to the PADDED_RUNS that a unit's
// rounds take. The host also defines ROWS, RUNS (of a column), TILE_COLUMNS and IS_PACKED.

typedef struct {
  uint4 words[UNITS][TURNS];
} OWN(Round);

// The first of this warp's columns in a round, and the first of this lane's runs.
INLINE uint OWN(first_column)(uint round) { return round / PARTS * UNITS * 8 + get_local_id(0) / 32 % 2 * 4; }
INLINE uint OWN(first_run)(uint round) { return round % PARTS * TURNS * 32 + get_local_id(0) / 64 * 8 + lane_number() % 8; }

typedef struct {
  // Rows are a little longer, which spreads them over the banks.
  uint4 left[ROWS][PADDED_RUNS * (IS_PACKED ? 4 : 1) + 4];
#if IS_PACKED
  uint4 blocks[TILE_COLUMNS][PADDED_RUNS / 4 + 2];  // For each run, its scale and its zero point as halves.
  float left_sums[ROWS][PADDED_RUNS];
#endif
  float sums[PARTS * 4][ROWS][TILE_COLUMNS];
  float totals[2][WORKERS / 32];
} OWN(Scratch);

// Where this warp leaves a round's sums for one row.
INLINE __local float* OWN(sums_of)(__local OWN(Scratch)* scratch, uint round, uint row) {
  return scratch->sums[round % PARTS * 4 + recomputed(get_local_id(0)) / 64][row] + OWN(first_column)(round);
}

// The sum over a row's lanes. Sums that follow each other differ in `turn`.
INLINE float OWN(row_total)(__local OWN(Scratch)* scratch, uint row, float own, const uint turn) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) own += shuffle_xor(own, distance);
  if (lane_number() == 0) scratch->totals[turn % 2][get_local_id(0) / 32] = own;
  sync_workers();
  float total = 0;
#pragma unroll
  for (uint warp = 0; warp < ROW_LANES / 32; ++warp) total += scratch->totals[turn % 2][row * (ROW_LANES / 32) + warp];
  return total;
}
