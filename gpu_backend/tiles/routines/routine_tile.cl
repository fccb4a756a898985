// The workers' part of a routine's tile. Each call does ROUNDS items, which lie WORKERS apart.

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const RoutineTile own = *(__local const RoutineTile*)tile->own;
  begin_own_accesses(pipeline);
#pragma unroll 1
  for (uint first = own.first + get_local_id(0) / 32 * (32 / LANES); first < own.end; first += ROUNDS * WORKERS / LANES) {
    // A warp shuffles as one, so its lanes past the end do the last item again.
    OWN(item)(min(first + lane_number() / LANES, own.end - 1), get_local_id(0) % LANES, 0, ARGUMENTS);
  }
  end_own_accesses(pipeline);
}
