// The workers' part of a routine's tile: the items from `x` up to `y`. Its result slot carries no data, and only says
// when the tile may start and when it is done.

INLINE void OWN(work)(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer, __global uint* status) {
  DECLARE_POINTERS
  const uint end = tile->y;
  await_stage(&pipeline->results, LOADED);
  for (uint item = tile->x + get_local_id(0) / LANES; item < end; item += WORKERS / LANES) {
    OWN(item)(item, get_local_id(0) % LANES, 0, ARGUMENTS);
  }
  pass_results_on(pipeline);
}
