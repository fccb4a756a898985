// The workers' part of attention with a few queries, whose time goes into reading the keys and values.
//
// A team of LANES workers takes a key, each eight of its features, and keeps a softmax over the keys that it has taken.
// Such partial results merge: a warp's teams, then the warps, and then the PARTS tiles of a bundle, of which the last to
// finish does it for all. The order is fixed, so every run gives the same bits.
//
// The host also defines ROWS, WIDTH (of the values), AT_ONCE (the keys that a team loads together), ZEROES_HIDDEN_ROWS,
// and the functions OWN(query), OWN(key), OWN(value), OWN(logit) and OWN(finish).

typedef struct {
  float values[LANES * 8];  // Weighted by the powers.
  float greatest, total;    // Of the logits, and of their powers relative to that one.
} __attribute__((aligned(16))) OWN(Partial);

// That of a logit relative to the greatest, which may be hidden too.
INLINE float OWN(power)(float logit, float greatest) { return approximate_exp(logit - (greatest == -INFINITY ? 0 : greatest)); }

// Gives one feature's value, the greatest logit and the total.
#define DEFINE_MERGE(name, space, count)                                                          \
  INLINE float4 OWN(name)(space const OWN(Partial)* partials, uint feature) {                     \
    float4 merged = {0, -INFINITY, 0, 0};                                                         \
    _Pragma("unroll") for (uint which = 0; which < count; ++which) {                              \
      merged.y = fmax(merged.y, partials[which * ROWS].greatest);                                 \
    }                                                                                             \
    _Pragma("unroll") for (uint which = 0; which < count; ++which) {                              \
      space const OWN(Partial)* one = partials + which * ROWS;                                    \
      merged.xz += (float2)(one->values[feature], one->total) * OWN(power)(one->greatest, merged.y); \
    }                                                                                             \
    return merged;                                                                                \
  }
DEFINE_MERGE(merge_warps, __local, WORKERS / 32)
DEFINE_MERGE(merge_parts, __global, PARTS)
#undef DEFINE_MERGE

INLINE void OWN(attend)(QueriesTile own, __local OWN(Partial)* of_warp, PARAMETERS) {
  const uint run = lane_number() % LANES, teams = WORKERS / LANES;
  float8 queries[ROWS], mixed[ROWS];
  float greatest[ROWS], total[ROWS];
#pragma unroll
  for (uint row = 0; row < ROWS; ++row) {
    queries[row] = OWN(query)(own.bundle, row, run, ARGUMENTS);
    mixed[row] = total[row] = 0;
    greatest[row] = -INFINITY;
  }
#pragma unroll 1
  for (uint start = own.first_key; start < own.end_key; start += AT_ONCE * teams) {
    const uint first = start + get_local_id(0) / LANES;
    float8 keys[AT_ONCE], values[AT_ONCE];
#pragma unroll
    for (uint turn = 0; turn < AT_ONCE; ++turn) {
      keys[turn] = OWN(key)(own.bundle, min(first + turn * teams, own.end_key - 1), run, ARGUMENTS);
      values[turn] = OWN(value)(own.bundle, min(first + turn * teams, own.end_key - 1), run, ARGUMENTS);
    }
#pragma unroll
    for (uint row = 0; row < ROWS; ++row) {
      const float before = greatest[row];
      float logits[AT_ONCE];
#pragma unroll
      for (uint turn = 0; turn < AT_ONCE; ++turn) {
        const uint key = first + turn * teams;
        float score = dot(queries[row].lo, keys[turn].lo) + dot(queries[row].hi, keys[turn].hi);
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2) score += shuffle_xor(score, distance);
        const float logit = OWN(logit)(own.bundle, row, min(key, own.end_key - 1), score, ARGUMENTS);
        logits[turn] = key < own.end_key ? logit : -INFINITY;
        greatest[row] = fmax(greatest[row], logits[turn]);
      }
      const float kept = OWN(power)(before, greatest[row]);
      total[row] *= kept;
      mixed[row] *= kept;
#pragma unroll
      for (uint turn = 0; turn < AT_ONCE; ++turn) {
        const float power = OWN(power)(logits[turn], greatest[row]);
        total[row] += power;
        mixed[row] += values[turn] * power;
      }
    }
  }

#pragma unroll
  for (uint row = 0; row < ROWS; ++row) {
    float of_all = greatest[row];
#pragma unroll
    for (int distance = LANES; distance < 32; distance *= 2) of_all = fmax(of_all, shuffle_xor(of_all, distance));
    const float8 own_values = mixed[row];
    float sums[9] = {own_values.s0, own_values.s1, own_values.s2, own_values.s3, own_values.s4,
                     own_values.s5, own_values.s6, own_values.s7, total[row]};
#pragma unroll
    for (int which = 0; which < 9; ++which) {
      sums[which] *= OWN(power)(greatest[row], of_all);
#pragma unroll
      for (int distance = LANES; distance < 32; distance *= 2) sums[which] += shuffle_xor(sums[which], distance);
      if (lane_number() < LANES && which < 8) of_warp[row].values[run * 8 + which] = sums[which];
    }
    if (lane_number() == 0) of_warp[row].greatest = of_all, of_warp[row].total = sums[8];
  }
}

INLINE void OWN(conclude)(uint bundle, uint item, float4 merged, PARAMETERS) {
  const bool is_zero = ZEROES_HIDDEN_ROWS && !(merged.z > 0);
  OWN(finish)(bundle, item / WIDTH, item % WIDTH, is_zero ? 0 : approximate_divide(merged.x, merged.z), ARGUMENTS);
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const QueriesTile own = *(__local const QueriesTile*)tile->own;
  __local OWN(Partial)* of_warps = scratch_of(pipeline);
  __global OWN(Partial)* of_parts = (__global OWN(Partial)*)workspace_of(layer) + own.bundle * PARTS * ROWS;
  hand_scratch_over();
  begin_own_accesses(pipeline);
  OWN(attend)(own, of_warps + get_local_id(0) / 32 * ROWS, ARGUMENTS);
  sync_workers();
  for (uint item = get_local_id(0); item < ROWS * WIDTH; item += WORKERS) {
    const float4 merged = OWN(merge_warps)(of_warps + item / WIDTH, item % WIDTH);
    if (PARTS == 1) {
      OWN(conclude)(own.bundle, item, merged, ARGUMENTS);
    } else {
      __global OWN(Partial)* partial = of_parts + own.part * ROWS + item / WIDTH;
      partial->values[item % WIDTH] = merged.x;
      if (item % WIDTH == 0) partial->greatest = merged.y, partial->total = merged.z;
    }
  }
  if (PARTS > 1 && arrives_last(progress, tile->flag - own.part, PARTS)) {
    for (uint item = get_local_id(0); item < ROWS * WIDTH; item += WORKERS) {
      OWN(conclude)(own.bundle, item, OWN(merge_parts)(of_parts + item / WIDTH, item % WIDTH), ARGUMENTS);
    }
  }
  end_own_accesses(pipeline);
  hand_scratch_over();
}
