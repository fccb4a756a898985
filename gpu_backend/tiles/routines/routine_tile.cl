// The workers' part of a routine's tile. Each call does ROUNDS items, which lie WORKERS apart.

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const RoutineTile own = *(__local const RoutineTile*)tile->own;
  begin_own_accesses(pipeline);
  // A loop that the compiler cannot tell to be the whole warp's would cost all other tiles their uniform registers.
  const uint end = uniform(own.end);
#pragma unroll 1
  for (uint first = uniform(own.first + get_local_id(0) / 32 * (32 / LANES)); first < end; first += ROUNDS * WORKERS / LANES) {
    // A warp shuffles as one, so its lanes past the end do the last item again.
    OWN(item)(min(first + lane_number() / LANES, end - 1), get_local_id(0) % LANES, 0, ARGUMENTS);
  }
  end_own_accesses(pipeline);
}
