// The workers' part of a recurrence's tile, over the functions of recurrence_functions.hpp. Its weights stay in registers.
//
// Each warp multiplies its own part of the earlier output: SLICES of 32 units, of which a lane reads eight for one sample.
// The warps' sums meet in local memory, and there each of the tile's units has a worker for each sample. The host also
// defines BLOCKS, of eight units in a tile.

#define UNITS (BLOCKS * 8)
#define GATE_PAIRS ((GATES + 1) / 2)
#define FIRST_DEPTH(slice) ((slice) * WORKERS + get_local_id(0) / 32 * 32 + lane_number() % 4 * 8)

// The left operands: eight units of one gate, above the same units of the next.
INLINE void OWN(hold_weights)(const RecurrenceTile* own, uint weights[BLOCKS * GATE_PAIRS][SLICES][8], PARAMETERS) {
#pragma unroll
  for (int matrix = 0; matrix < BLOCKS * GATE_PAIRS; ++matrix) {
    const uint unit = min(own->first_unit + matrix / GATE_PAIRS * 8 + lane_number() / 4, HIDDEN - 1u);
#pragma unroll
    for (int word = 0; word < SLICES * 8; ++word) {
      const uint gate = min(matrix % GATE_PAIRS * 2 + word % 2, GATES - 1);
      const uint depth = min((uint)FIRST_DEPTH(word / 8), HIDDEN - 8u) + word % 8 / 2 * 2;
      weights[matrix][word / 8][word % 8] = pack_halves((float2)(OWN(weight)(own->direction, depth, gate, unit, ARGUMENTS),
                                                                 OWN(weight)(own->direction, depth + 1, gate, unit, ARGUMENTS)));
    }
  }
}

INLINE bool OWN(reads)(const RecurrenceTile* own, int slice) {
  return own->first_sample + lane_number() / 4 < own->samples && FIRST_DEPTH(slice) < HIDDEN;
}

INLINE void OWN(read_first_output)(const RecurrenceTile* own, uint4 output[SLICES], PARAMETERS) {
#pragma unroll
  for (int slice = 0; slice < SLICES; ++slice) {
    float values[8] = {0};
#pragma unroll
    for (int unit = 0; unit < 8; ++unit) {
      if (!OWN(reads)(own, slice)) continue;
      values[unit] = OWN(first_state)(0, own->first_sample + lane_number() / 4, own->direction, FIRST_DEPTH(slice) + unit, ARGUMENTS);
    }
    output[slice] = (uint4)(pack_halves(vload2(0, values)), pack_halves(vload2(1, values)), pack_halves(vload2(2, values)),
                            pack_halves(vload2(3, values)));
  }
}

// False if the wait ran out.
INLINE bool OWN(await_output)(const Progress* progress, const RecurrenceTile* own, uint time, uint4 output[SLICES], PARAMETERS) {
  const uint sample = own->first_sample + lane_number() / 4;
  for (uint polls = 0;;) {
    bool is_whole = true;
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      if (OWN(reads)(own, slice)) output[slice] = peek(out + OWN(offset)(time, sample, own->direction, FIRST_DEPTH(slice), ARGUMENTS));
    }
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) is_whole &= !OWN(reads)(own, slice) || is_published(output[slice]);
    if (is_whole || !may_poll_again(progress, &polls)) return is_whole;
  }
}

// A row has one more place than units, which spreads a warp's stores over the banks.
typedef float4 OWN(Sums)[WORKERS / 32][8][UNITS + 1];

INLINE void OWN(multiply)(const uint weights[BLOCKS * GATE_PAIRS][SLICES][8], const uint4 output[SLICES],
                          __local OWN(Sums) * shared) {
#pragma unroll
  for (int block = 0; block < BLOCKS; ++block) {
    float sums[2][4] = {{0}};
#pragma unroll
    for (int which = 0; which < SLICES * GATE_PAIRS; ++which) {
      const int slice = which / GATE_PAIRS, pair = which % GATE_PAIRS;
      multiply_halves(sums[pair], weights[block * GATE_PAIRS + pair][slice], output[slice].lo);
      multiply_halves(sums[pair], weights[block * GATE_PAIRS + pair][slice] + 4, output[slice].hi);
    }
    const uint sample = lane_number() % 4 * 2, unit = block * 8 + lane_number() / 4;
    (*shared)[get_local_id(0) / 32][sample][unit] = (float4)(sums[0][0], sums[0][2], sums[1][0], sums[1][2]);
    (*shared)[get_local_id(0) / 32][sample + 1][unit] = (float4)(sums[0][1], sums[0][3], sums[1][1], sums[1][3]);
  }
}

INLINE void OWN(run_steps)(__local OWN(Sums) * shared, const Progress* progress, __local const Tile* tile, PARAMETERS) {
  const RecurrenceTile own = *(__local const RecurrenceTile*)tile->own;
  const uint row = get_local_id(0) / UNITS, column = get_local_id(0) % UNITS;
  const bool has_unit = row < 8 && own.first_sample + row < own.samples && own.first_unit + column < HIDDEN;
  const uint sample = has_unit ? own.first_sample + row : 0, unit = has_unit ? own.first_unit + column : 0;
  for (uint time = 0; has_unit && time < own.steps; ++time) {
    publish(out + OWN(offset)(time, sample, own.direction, unit, ARGUMENTS), NOT_YET);
  }
  uint weights[BLOCKS * GATE_PAIRS][SLICES][8];
  uint4 output[SLICES];
  OWN(hold_weights)(&own, weights, ARGUMENTS);
  OWN(read_first_output)(&own, output, ARGUMENTS);
  float2 state = OWN(first_states)(sample, own.direction, unit, ARGUMENTS);
  const float bias = OWN(bias)(own.direction, unit, ARGUMENTS);
  const uint length = clamp(OWN(length)(sample, ARGUMENTS), 0L, (long)own.steps);
  uint time = TIME_OF(0, own.steps, own.direction);
  const uint stride = TIME_OF(1, own.steps, own.direction) - time;
  float4 next = OWN(gates)(time, sample, own.direction, unit, ARGUMENTS);
  meet_team(progress, tile, &own);

  // A number, since the loop has no predicate register to spare.
  const uint own_rows = recomputed(has_unit ? own.steps + 1 : 0);
  bool is_on_time = true;
#pragma unroll 1
  for (uint step = 0; step < own.steps; ++step, time += stride) {
    const float4 gates = next;
    next = OWN(gates)(min(time + stride, own.steps - 1), sample, own.direction, unit, ARGUMENTS);
    if (step > 0 && is_on_time) is_on_time = OWN(await_output)(progress, &own, time - stride, output, ARGUMENTS);
    sync_warp();
    OWN(multiply)(weights, output, shared + step % 2);
    sync_workers();
    if (step >= own_rows) continue;
    float4 sums = 0;
#pragma unroll
    for (int warp = 0; warp < WORKERS / 32; ++warp) sums += shared[step % 2][warp][row][column];
    if (time < length) state = OWN(advance)(state, gates, sums, bias);
    publish(out + OWN(offset)(time, sample, own.direction, unit, ARGUMENTS), pack_halves(state));
  }
  if (own_rows != 0) OWN(store_states)(state, own.steps, sample, own.direction, unit, ARGUMENTS);
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  begin_own_accesses(pipeline);
  hand_scratch_over();
  OWN(run_steps)(scratch_of(pipeline), progress, tile, ARGUMENTS);
  hand_scratch_over();
  end_own_accesses(pipeline);
}
