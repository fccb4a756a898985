// A round of a product with a few rows, for weights of four bits. A run has one scale and one zero point, which the
// generated OWN(blocks_at) gives for four runs at a time.
//
// To decode each weight would take longer than to load it. So the tensor cores multiply the codes as they are: under a
// mask, the low and the high ones of each byte are subnormal halves, worth CODE_UNIT and 16 times that. Two units are the
// instruction's left operand. Each of its eight columns has one run's steps of a row and zeros elsewhere, so every lane
// gets the sum of its own run, to which it applies the scale and the zero point.

#define CODE_UNIT 0x1p-24f

// Of the left operand's steps for one word of a run: first for the low codes, and then for the high ones.
INLINE uint OWN(place_of)(uint run, uint word) { return (run / 8 * 4 + word) * 8 + run % 8; }

// Four neighbouring lanes have a run's eighths.
INLINE void OWN(put_left)(__local OWN(Scratch)* scratch, uint row, uint eighth, float8 steps) {
  const uint4 pairs = {pack_halves(steps.s04), pack_halves(steps.s26), pack_halves(steps.s15), pack_halves(steps.s37)};
  const float2 rounded = unpack_halves(pairs.x) + unpack_halves(pairs.y) + (unpack_halves(pairs.z) + unpack_halves(pairs.w));
  float sum = rounded.x + rounded.y;
  sum += shuffle_xor(sum, 1);
  sum += shuffle_xor(sum, 2);
  if (eighth >= PADDED_RUNS * 4) return;
  scratch->left[row][OWN(place_of)(eighth / 4, eighth % 4)] = pairs;
  if (eighth % 4 == 0) scratch->left_sums[row][eighth / 4] = sum * CODE_UNIT;
}

INLINE void OWN(stage_blocks)(DotsTile own, __local OWN(Scratch)* scratch, PARAMETERS) {
  const uint quads = PADDED_RUNS / 4;
#pragma unroll 8
  for (uint first = 0; first < TILE_COLUMNS * quads; first += WORKERS) {
    const uint item = min(first + (uint)get_local_id(0), TILE_COLUMNS * quads - 1), column = item / quads;
    const float8 given = OWN(blocks_at)(min(own.first + column, own.end - 1), item % quads, ARGUMENTS);
    scratch->blocks[column][item % quads] =
        (uint4)(pack_halves(given.s04), pack_halves(given.s15), pack_halves(given.s26), pack_halves(given.s37));
  }
}

// This lane's sums over its runs of two units, in CODE_UNITs.
INLINE float2 OWN(sums_of_runs)(uint4 upper, uint4 lower, const uint4 left[4], uint mask) {
  const uint2 words[4] = {{upper.x, lower.x}, {upper.y, lower.y}, {upper.z, lower.z}, {upper.w, lower.w}};
  float sums[2][4] = {0};
#pragma unroll
  for (int word = 0; word < 4; ++word) {
#pragma unroll
    for (int is_high = 0; is_high < 2; ++is_high) {
      const uint4 codes = (uint4)(words[word], words[word] >> (mask & 8)) & mask << is_high * 4;
      const uint pairs[4] = {codes.x, codes.y, codes.z, codes.w};
      multiply_halves(sums[is_high], pairs, is_high ? left[word].hi : left[word].lo);
    }
  }
  const float4 both = vload4(0, sums[0]) + vload4(0, sums[1]) * 0.0625f;
  return lane_number() / 4 % 2 == 0 ? both.even : both.odd;
}

INLINE void OWN(multiply)(const OWN(Round)* weights, DotsTile own, uint round, __local OWN(Scratch)* scratch) {
  if (own.first + OWN(first_column)(round) >= own.end) return;
  const uint run = OWN(first_run)(round), column = lane_number() / 8;
  __local const uint4(*blocks)[PADDED_RUNS / 4 + 2] = scratch->blocks + OWN(first_column)(round) + column;
#pragma unroll 1
  for (uint row = 0; row < (ROWS > 2 ? own.rows : ROWS); ++row) {
    // Were it known, the compilers would keep all the codes unpacked from one row to the next.
    const uint mask = ROWS > 1 ? uniform(0x000F000F + (row >> 8)) : 0x000F000F;
    float totals[UNITS] = {0};
#pragma unroll
    for (uint turn = 0; turn < TURNS; ++turn) {
      __local const uint4* steps = scratch->left[row] + OWN(place_of)(run, 0) + OWN(place_of)(turn * 32, 0);
      uint4 left[4] = {0};
      if (column == lane_number() % 4) left[0] = steps[0], left[1] = steps[8], left[2] = steps[16], left[3] = steps[24];
      const float left_sum = scratch->left_sums[row][run + turn * 32];
#pragma unroll
      for (uint unit = 0; unit < UNITS; unit += 2) {
        const float2 sums = OWN(sums_of_runs)(weights->words[unit][turn], weights->words[unit + 1][turn], left, mask);
#pragma unroll
        for (uint which = 0; which < 2; ++which) {
          const float2 block = unpack_halves(((__local const uint*)blocks[(unit + which) * 8])[run + turn * 32]);
          totals[unit + which] += block.x * ((which == 0 ? sums.x : sums.y) - block.y * left_sum);
        }
      }
    }
#pragma unroll
    for (uint unit = 0; unit < UNITS; ++unit) {
#pragma unroll
      for (int distance = 1; distance < 8; distance *= 2) totals[unit] += shuffle_xor(totals[unit], distance);
      if (lane_number() % 8 == 0) OWN(sums_of)(scratch, round, row)[unit * 8 + column] = totals[unit] * (1 / CODE_UNIT);
    }
  }
}
#undef CODE_UNIT
