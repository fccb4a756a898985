// How an image norm's tiles find the moments of their groups: a mean, and the sum of squares about it. Those are merged
// from part to whole without cancellation: from cells, which are the channels of a group that one worker holds, to a
// tile, and from there to its team.

#define CELLS (8 / CELL_CHANNELS)
#define CELLS_IN_GROUP (RUNS * CELLS / GROUPS)
#define GROUP_CHANNELS (RUNS * 8 / GROUPS)
#define TILE_PIXELS (LANES * ROUNDS)
// SHARERS neighbouring workers merge a group's parts, and each takes so many.
#define CELLS_EACH ((LANES * CELLS_IN_GROUP + SHARERS - 1) / SHARERS)
#define MEMBERS_EACH ((MOST_MEMBERS + SHARERS - 1) / SHARERS)

typedef struct {
  float2 cells[CELLS][WORKERS + 1];  // One more spreads them over the banks.
  float2 groups[GROUPS];
} OWN(Scratch);

INLINE uint OWN(pixels_of_member)(const NormTile* own, uint member) {
  return min(own->pixels - member * TILE_PIXELS, (uint)TILE_PIXELS);
}

INLINE float OWN(total_of_sharers)(float share) {
#pragma unroll
  for (int distance = SHARERS / 2; distance > 0; distance /= 2) share += shuffle_xor(share, distance);
  return share;
}

// `sizes` count the parts' elements, which come to `size` over all the sharers.
INLINE float2 OWN(merge)(const float2* parts, const float* sizes, const int count, float size) {
  float sum = 0, squares = 0;
#pragma unroll
  for (int part = 0; part < count; ++part) sum = fma(parts[part].x, sizes[part], sum);
  const float mean = approximate_divide(OWN(total_of_sharers)(sum), size);
#pragma unroll
  for (int part = 0; part < count; ++part) {
    const float distance = parts[part].x - mean;
    squares += sizes[part] > 0 ? fma(distance * distance, sizes[part], parts[part].y) : 0;
  }
  return (float2)(mean, OWN(total_of_sharers)(squares));
}

// They are taken about the cell's first element, so the rounds that repeat the first pixel must not count for the others.
INLINE float2 OWN(moments_of_cell)(const float values[ROUNDS][8], const int cell, uint rounds) {
  const float origin = values[0][cell * CELL_CHANNELS];
  float sum = 0, squares = 0;
#pragma unroll
  for (int round = 0; round < ROUNDS; ++round) {
#pragma unroll
    for (int channel = cell * CELL_CHANNELS; channel < (cell + 1) * CELL_CHANNELS; ++channel) {
      const float distance = values[round][channel] - origin;
      sum += round < rounds ? distance : 0;
      squares = round < rounds ? fma(distance, distance, squares) : squares;
    }
  }
  const float mean = approximate_divide(sum, max(rounds, 1u) * CELL_CHANNELS);
  return (float2)(origin + mean, squares - sum * mean);
}

// Those in which a lane has a pixel.
INLINE uint OWN(rounds_of_lane)(uint lane, uint pixels) { return lane < LANES ? (pixels + LANES - 1 - lane) / LANES : 0; }

INLINE float2 OWN(moments_of_tile)(const __local OWN(Scratch) * scratch, uint group, uint pixels) {
  float2 parts[CELLS_EACH];
  float sizes[CELLS_EACH];
#pragma unroll
  for (int which = 0; which < CELLS_EACH; ++which) {
    const uint part = which * SHARERS + get_local_id(0) % SHARERS;
    const uint lane = part / CELLS_IN_GROUP, cell = group * CELLS_IN_GROUP + part % CELLS_IN_GROUP;
    parts[which] = scratch->cells[cell % CELLS][WORKER_AT(min(lane, LANES - 1u), cell / CELLS)];
    sizes[which] = OWN(rounds_of_lane)(lane, pixels) * CELL_CHANNELS;
  }
  return OWN(merge)(parts, sizes, CELLS_EACH, (float)pixels * GROUP_CHANNELS);
}

// Each float travels in one word with the number of its inference, and so needs no flag and no fence.
INLINE void OWN(publish)(__global ulong2* place, float2 moments, uint epoch) {
  asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1, %2};" ::"l"(place), "l"(upsample(epoch, as_uint(moments.x))),
               "l"(upsample(epoch, as_uint(moments.y)))
               : "memory");
}

// False if they are those of an earlier inference.
INLINE bool OWN(peek)(__global const ulong2* place, float2* moments, uint epoch) {
  ulong mean, squares;
  asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];" : "=l"(mean), "=l"(squares) : "l"(place) : "memory");
  *moments = (float2)(as_float((uint)mean), as_float((uint)squares));
  return ((uint)(mean >> 32) == epoch) & ((uint)(squares >> 32) == epoch);
}

INLINE float2 OWN(moments_of_team)(const Progress* progress, __global const Layer* layer, const NormTile* own, uint group,
                                   float2 of_tile) {
  __global ulong2* places = (__global ulong2*)workspace_of(layer) + own->first_member * GROUPS + group * own->team;
  const uint sharer = get_local_id(0) % SHARERS;
  if (get_local_id(0) == group * SHARERS) OWN(publish)(places + own->member, of_tile, progress->epoch);
  float2 parts[MEMBERS_EACH];
  float sizes[MEMBERS_EACH];
  uint polls = 0;
  bool has_all;
#pragma unroll 1
  do {
    has_all = true;
#pragma unroll
    for (int which = 0; which < MEMBERS_EACH; ++which)
      has_all &= OWN(peek)(places + min(which * SHARERS + sharer, own->team - 1), parts + which, progress->epoch);
  } while (is_true_in_warp(!has_all && may_poll_again(progress, &polls)));
#pragma unroll
  for (int which = 0; which < MEMBERS_EACH; ++which) {
    const uint member = which * SHARERS + sharer;
    sizes[which] = member < own->team ? OWN(pixels_of_member)(own, member) * GROUP_CHANNELS : 0;
  }
  return OWN(merge)(parts, sizes, MEMBERS_EACH, (float)own->pixels * GROUP_CHANNELS);
}

// For all the workers. Gives each the moments of the groups that its cells are in.
INLINE void OWN(find_moments)(__local OWN(Scratch) * scratch, const Progress* progress, __global const Layer* layer,
                              const NormTile* own, const float values[ROUNDS][8], float2 moments[CELLS]) {
  const uint worker = get_local_id(0), pixels = OWN(pixels_of_member)(own, own->member);
  const uint rounds = OWN(rounds_of_lane)(LANE_OF(worker), pixels);
#pragma unroll
  for (int cell = 0; cell < CELLS; ++cell) scratch->cells[cell][worker] = OWN(moments_of_cell)(values, cell, rounds);
  sync_workers();

  // Spare workers of a warp do the last group again.
  if (uniform(worker) < GROUPS * SHARERS) {
    const uint group = min(worker / SHARERS, GROUPS - 1u);
    float2 merged = OWN(moments_of_tile)(scratch, group, pixels);
    if (MOST_MEMBERS > 1) merged = OWN(moments_of_team)(progress, layer, own, group, merged);
    if (worker == group * SHARERS) scratch->groups[group] = merged;
  }
  sync_workers();
#pragma unroll
  for (int cell = 0; cell < CELLS; ++cell) moments[cell] = scratch->groups[(RUN_OF(worker) * CELLS + cell) / CELLS_IN_GROUP];
}
