// The softmax of an attention tile, a block of keys at a time. Each row keeps a peak, which is its greatest logit or not
// far below, and its sum of powers so far. What it has summed is scaled whenever the peak grows.
//
// Finding a block's peaks is a third of the work, and they rarely grow by much. So most blocks guess that the old ones will
// do, and are done again if that makes a power too large for a half.
//
// A lane holds two neighbouring columns of every eight, in two rows that are eight apart. The host defines KEY_BLOCK,
// HAS_ONE_BLOCK, SURE_KEYS (a multiple of eight that even the last block has), SLICES (the 32-byte parts of a key), WIDTH
// (of a value), IMAGES (of a tile), ZEROES_HIDDEN_ROWS, CLEAR_SCALE, by which a score becomes a logit where the mask is
// clear, and TO_EXPONENT, by which a logit becomes a power of two. With HAS_LOGITS it defines OWN(logits), for blocks that
// are full of keys, and with HAS_LAST_LOGITS it defines OWN(last_logits), for any block.

#define KEY_BYTES (IMAGES * KEY_BLOCK * 128)  // Of a box, which has 64 features.
#define KEY_BOXES ((SLICES + 3) / 4)
#define VALUE_BOXES ((WIDTH + 63) / 64)
#define GREATEST_POWER 0x1p15f
#define GREATEST_OFFSET 1024
#define ROW_OF(sum) ((sum) / 2 % 2)

typedef struct {
  uint query, image, head;  // Of its first row.
  float greatest[2], totals[2];
  float scales[2];  // For what was summed before the last block.
} OWN(Rows);

INLINE void OWN(place_rows)(__local const Tile* tile, uint worker, OWN(Rows) * rows) {
  rows->query = tile->results.first.x + worker % (WORKERS / IMAGES) / 32 * 16 + worker % 32 / 4;
  rows->image = tile->results.first.image + (IMAGES > 1 ? worker / (WORKERS / IMAGES) : 0);
  rows->head = ((__local const AttentionTile*)tile->own)->head;
}

INLINE OWN(Rows) OWN(first_rows)(__local const Tile* tile) {
  OWN(Rows) rows = {.greatest = {-FLT_MAX, -FLT_MAX}};
  OWN(place_rows)(tile, get_local_id(0), &rows);
  return rows;
}

INLINE float OWN(power)(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

// Four neighbouring lanes share a row.
INLINE void OWN(raise_to_peaks)(float peaks[2], const float values[KEY_BLOCK / 2]) {
  // Two running maxima for each row halve the chains of instructions that wait for each other.
  float own[4] = {peaks[0], peaks[0], peaks[1], peaks[1]};
#pragma unroll
  for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) own[sum % 4] = fmax(own[sum % 4], values[sum]);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    peaks[row] = fmax(own[row * 2], own[row * 2 + 1]);
    peaks[row] = fmax(peaks[row], shuffle_xor(peaks[row], 1));
    peaks[row] = fmax(peaks[row], shuffle_xor(peaks[row], 2));
  }
}

#define TAKE_LOGITS(logits_of)                                                                          \
  _Pragma("unroll") for (int sum = 0; sum < KEY_BLOCK / 2; sum += 2) {                                  \
    const float2 logits = logits_of((float2)(scores[sum], scores[sum + 1]), first_pair + sum / 4 * 4,   \
                                    rows->query + ROW_OF(sum) * 8, rows->image, rows->head, ARGUMENTS); \
    scores[sum] = logits.x;                                                                             \
    scores[sum + 1] = logits.y;                                                                         \
  }

// Turns a block's scores into logits, and finds each row's greatest.
INLINE void OWN(find_peaks)(OWN(Rows) * rows, const AttentionTile* own, uint block, float scores[KEY_BLOCK / 2], PARAMETERS) {
  const uint first_pair = block * (KEY_BLOCK / 2) + lane_number() % 4;
  const bool hangs_over = (block + 1) * KEY_BLOCK > own->keys;
  if (block >= own->first_clear && block < own->end_clear) {
#pragma unroll
    for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) scores[sum] *= CLEAR_SCALE;
#if HAS_LOGITS
  } else if (!HAS_LAST_LOGITS || !hangs_over) {
    TAKE_LOGITS(OWN(logits))
#endif
#if HAS_LAST_LOGITS
  } else {
    TAKE_LOGITS(OWN(last_logits))
#endif
  }
  if (hangs_over) {
    const int left = own->keys - first_pair * 2;
#pragma unroll
    for (int sum = SURE_KEYS / 2; sum < KEY_BLOCK / 2; ++sum) scores[sum] = sum / 4 * 8 + sum % 2 < left ? scores[sum] : -INFINITY;
  }

  float peaks[2] = {rows->greatest[0], rows->greatest[1]};
  OWN(raise_to_peaks)(peaks, scores);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    rows->scales[row] = OWN(power)((rows->greatest[row] - peaks[row]) * TO_EXPONENT);
    rows->greatest[row] = peaks[row];
  }
}

// Gives the exponents of a block's powers of two. True if it kept the rows' peaks as a guess, which it does where no mask
// can make a logit extreme and the peaks are small enough to be scaled with hardly any rounding.
INLINE bool OWN(find_exponents)(OWN(Rows) * rows, const AttentionTile* own, uint block, float scores[KEY_BLOCK / 2],
                                float exponents[KEY_BLOCK / 2], PARAMETERS) {
  const float offsets[2] = {-rows->greatest[0] * TO_EXPONENT, -rows->greatest[1] * TO_EXPONENT};
  const bool is_clear = block >= own->first_clear && block < own->end_clear && (block + 1) * KEY_BLOCK <= own->keys;
  const bool guesses = !HAS_ONE_BLOCK && !is_true_in_warp(!is_clear | !(fabs(offsets[0]) + fabs(offsets[1]) < GREATEST_OFFSET));
  if (guesses) {
#pragma unroll
    for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) exponents[sum] = fma(scores[sum], CLEAR_SCALE * TO_EXPONENT, offsets[ROW_OF(sum)]);
  } else {
    OWN(find_peaks)(rows, own, block, scores, ARGUMENTS);
#pragma unroll
    for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) exponents[sum] = (scores[sum] - rows->greatest[ROW_OF(sum)]) * TO_EXPONENT;
  }
  return guesses;
}

// After a guess that was too low.
INLINE void OWN(correct_peaks)(OWN(Rows) * rows, float exponents[KEY_BLOCK / 2]) {
  float excess[2] = {0, 0};
  OWN(raise_to_peaks)(excess, exponents);
#pragma unroll
  for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) exponents[sum] -= excess[ROW_OF(sum)];
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    rows->greatest[row] += excess[row] * (1 / TO_EXPONENT);
    rows->scales[row] = OWN(power)(-excess[row]);
  }
}

INLINE void OWN(rescale)(OWN(Rows) * rows, float sums[WIDTH / 2]) {
  if (HAS_ONE_BLOCK) return;
#pragma unroll
  for (int sum = 0; sum < WIDTH / 2; ++sum) sums[sum] *= rows->scales[ROW_OF(sum)];
  rows->totals[0] *= rows->scales[0];
  rows->totals[1] *= rows->scales[1];
}

// Turns exponents into powers, as the tensor cores take them, and brings the sums so far to their scale.
INLINE void OWN(raise)(OWN(Rows) * rows, bool is_guess, float exponents[KEY_BLOCK / 2], uint powers[KEY_BLOCK / 4],
                       float sums[WIDTH / 2]) {
  float totals[2];
#pragma unroll 1
  for (;; is_guess = false) {
    if (!is_guess) OWN(rescale)(rows, sums);
    totals[0] = totals[1] = 0;
#pragma unroll
    for (int pair = 0; pair < KEY_BLOCK / 4; ++pair) {
      const float2 both = (float2)(OWN(power)(exponents[pair * 2]), OWN(power)(exponents[pair * 2 + 1]));
      totals[pair % 2] += both.x + both.y;
      // Packed after the loop instead, the floats would take twice the registers.
      powers[pair] = recomputed(pack_halves(both));
    }
    // With a branch on `is_guess`, the assembler no longer knows that the warp stays together.
    if (HAS_ONE_BLOCK || !is_true_in_warp(is_guess & (totals[0] + totals[1] > GREATEST_POWER))) break;
    OWN(correct_peaks)(rows, exponents);
  }
  rows->totals[0] += totals[0];
  rows->totals[1] += totals[1];
}

// Divides the sums by their rows' totals.
INLINE void OWN(normalize)(const OWN(Rows) * rows, const float sums[WIDTH / 2], uint pairs[WIDTH / 4]) {
  float totals[2] = {rows->totals[0], rows->totals[1]};
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    totals[row] += shuffle_xor(totals[row], 1);
    totals[row] += shuffle_xor(totals[row], 2);
  }
#pragma unroll
  for (int sum = 0; sum < WIDTH / 2; sum += 2) {
    const float total = totals[ROW_OF(sum)];
    const float2 pair = (float2)(sums[sum], sums[sum + 1]) * approximate_divide(1, total);
    pairs[sum / 2] = ZEROES_HIDDEN_ROWS && !(total > 0) ? 0 : pack_halves(pair);
  }
}
