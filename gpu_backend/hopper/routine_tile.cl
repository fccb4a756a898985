// The workers' part of a routine's tile: the items from `x` up to `y`. Its result slot carries no data, and only says
// when the tile may start and when it is done.

INLINE void OWN(work)(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer, __global uint* status) {
  DECLARE_POINTERS
  const uint end = tile->y;
  await_stage(&pipeline->results, LOADED);
  // A warp shuffles as one, so its lanes past the end do the last item again.
  for (uint first = tile->x + get_local_id(0) / 32 * (32 / LANES); first < end; first += WORKERS / LANES) {
    OWN(item)(min(first + lane_number() / LANES, end - 1), get_local_id(0) % LANES, 0, ARGUMENTS);
  }
  pass_results_on(pipeline);
}
