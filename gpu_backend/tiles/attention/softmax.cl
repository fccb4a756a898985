// The softmax of an attention tile, a block of keys at a time. Each row keeps its greatest logit and its sum of powers so
// far, and what it has summed is scaled whenever the former grows.
//
// A lane holds two neighbouring columns of every eight, in two rows that are eight apart. The host defines KEY_BLOCK,
// HAS_ONE_BLOCK, SLICES (the 32-byte parts of a key), WIDTH (of a value), IMAGES (of a tile), ZEROES_HIDDEN_ROWS,
// CLEAR_SCALE, by which a score becomes a logit where the mask is clear, and TO_EXPONENT, by which a logit becomes a power
// of two. With HAS_LOGITS it defines OWN(logits), for blocks that are full of keys, and with HAS_LAST_LOGITS it defines
// OWN(last_logits), for any block.

#define KEY_BYTES (IMAGES * KEY_BLOCK * 128)  // Of a box, which has 64 features.
#define KEY_BOXES ((SLICES + 3) / 4)
#define VALUE_BOXES ((WIDTH + 63) / 64)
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

INLINE float OWN(power)(float difference) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(difference) : "f"(difference * TO_EXPONENT));
  return difference;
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
    for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) scores[sum] = sum / 4 * 8 + sum % 2 < left ? scores[sum] : -INFINITY;
  }

  // Two running maxima for each row halve the chains of instructions that wait for each other.
  float peaks[4] = {rows->greatest[0], rows->greatest[0], rows->greatest[1], rows->greatest[1]};
#pragma unroll
  for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) peaks[sum % 4] = fmax(peaks[sum % 4], scores[sum]);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    float peak = fmax(peaks[row * 2], peaks[row * 2 + 1]);
    peak = fmax(peak, shuffle_xor(peak, 1));
    peak = fmax(peak, shuffle_xor(peak, 2));
    rows->scales[row] = OWN(power)(rows->greatest[row] - peak);
    rows->greatest[row] = peak;
  }
}

// How far those lie below the greatest.
INLINE void OWN(lower)(const OWN(Rows) * rows, const float logits[KEY_BLOCK / 2], float differences[KEY_BLOCK / 2]) {
#pragma unroll
  for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) differences[sum] = logits[sum] - rows->greatest[ROW_OF(sum)];
}

INLINE void OWN(rescale)(OWN(Rows) * rows, float sums[WIDTH / 2]) {
  if (HAS_ONE_BLOCK) return;
#pragma unroll
  for (int sum = 0; sum < WIDTH / 2; ++sum) sums[sum] *= rows->scales[ROW_OF(sum)];
  rows->totals[0] *= rows->scales[0];
  rows->totals[1] *= rows->scales[1];
}

// Turns the differences of 16 keys into their powers, as the tensor cores take them.
INLINE void OWN(raise)(OWN(Rows) * rows, const float differences[8], uint powers[4]) {
#pragma unroll
  for (int pair = 0; pair < 4; ++pair) {
    const float2 both = (float2)(OWN(power)(differences[pair * 2]), OWN(power)(differences[pair * 2 + 1]));
    rows->totals[pair % 2] += both.x + both.y;
    powers[pair] = pack_halves(both);
  }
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
