// The workers' part of a routine's tile. They take ROUNDS items at a time, so that the loads of those overlap.

INLINE void OWN(items)(uint first, uint end, PARAMETERS) {
  // A warp shuffles as one, so its lanes past the end do the last item again.
#pragma unroll
  for (uint round = 0; round < ROUNDS; ++round) {
    OWN(item)(min(first + round * (WORKERS / LANES), end - 1), get_local_id(0) % LANES, 0, ARGUMENTS);
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const RoutineTile own = *(__local const RoutineTile*)tile->own;
  begin_own_accesses(pipeline);
#pragma unroll 1
  for (uint first = own.first + get_local_id(0) / 32 * (32 / LANES); first < own.end; first += ROUNDS * WORKERS / LANES) {
    OWN(items)(first + lane_number() / LANES, own.end, ARGUMENTS);
  }
  end_own_accesses(pipeline);
}
