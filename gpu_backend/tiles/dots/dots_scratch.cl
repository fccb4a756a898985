// The local memory of dots_tile.cl, and what the generated code that fills it calls. A row of the left operand is the
// work of ROW_LANES workers, and is padded with zeros to the PADDED_RUNS that a unit's rounds take.

#define WORDS (IS_PACKED ? 4 : 1)  // The eighths, of eight steps each, in a run.

typedef struct {
  // Rows are a little longer, which spreads them over the banks.
  uint4 left[ROWS][PADDED_RUNS * WORDS + 4];
#if IS_PACKED
  uint4 blocks[TILE_COLUMNS][PADDED_RUNS / 4 + 2];  // For each run, its scale and its offset as halves.
#endif
  float sums[PARTS * 4][ROWS][TILE_COLUMNS];
  float totals[2][WORKERS / 32];
} OWN(Scratch);

// The `early` operand of `add_steps` for one eighth of a run. The `late` one lies four further on.
INLINE uint OWN(place_of)(uint run, uint word) { return (run / 8 * WORDS + word) * 8 + run % 4; }

INLINE void OWN(put_left)(__local OWN(Scratch)* scratch, uint row, uint eighth, float8 steps) {
  if (eighth >= PADDED_RUNS * WORDS) return;
  const uint run = eighth / WORDS;
  const float8 paired = IS_PACKED ? steps.s04152637 : steps;
  __local uint* to = (__local uint*)(scratch->left[row] + OWN(place_of)(run, eighth % WORDS)) + run / 4 % 2;
  to[0] = pack_halves(paired.s01), to[2] = pack_halves(paired.s23);
  to[16] = pack_halves(paired.s45), to[18] = pack_halves(paired.s67);
}
#undef WORDS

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
