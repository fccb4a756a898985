// The local memory of dots_tile.cl, and what the generated code that fills it calls. A row of the left operand is the
// work of ROW_LANES workers, and is padded with zeros to the PADDED_RUNS that a unit's rounds take.

typedef struct {
  // Rows are a little longer, which spreads them over the banks.
  uint4 left[ROWS][PADDED_RUNS * (IS_PACKED ? 4 : 1) + 4];
  float sums[PARTS * 8][ROWS][TILE_COLUMNS];
  float totals[2][WORKERS / 32];
} OWN(Scratch);

// Where the eight steps of a run lie, or those of one of its words of codes.
INLINE uint OWN(place_of)(uint run, uint word) { return IS_PACKED ? run / 4 * 16 + word * 4 + run % 4 : run; }

INLINE void OWN(put_left)(__local OWN(Scratch)* scratch, uint row, uint eighth, float8 steps) {
  const uint place = IS_PACKED ? OWN(place_of)(eighth / 4, eighth % 4) : eighth;
  if (eighth < PADDED_RUNS * (IS_PACKED ? 4 : 1)) scratch->left[row][place] = left_pairs(steps, IS_PACKED);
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
