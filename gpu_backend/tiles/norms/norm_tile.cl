// The workers' part of an image norm's tile. They keep it in their registers while its team finds the statistics, so the
// image is read once, and the norm is one layer.
//
// The tile's slab has RUNS runs, which make GROUPS groups. LANES workers share a run, and each has a pixel in each of ROUNDS
// rounds. LANE_OF and RUN_OF give a worker's place, and WORKER_AT the reverse. A team has up to MOST_MEMBERS tiles.
// OWN(normalize) loads, calls OWN(find_moments), and stores.

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const NormTile own = *(__local const NormTile*)tile->own;
  // Where a worker has no pixel, it does its first again, or else the tile's last.
  const uint start = own.member * TILE_PIXELS, count = OWN(pixels_of_member)(&own, own.member);
  const uint lane = min(LANE_OF(get_local_id(0)), count - 1);
  uint pixels[ROUNDS];
#pragma unroll
  for (int round = 0; round < ROUNDS; ++round) pixels[round] = start + lane + (lane + round * LANES < count ? round * LANES : 0);

  hand_scratch_over();
  begin_own_accesses(pipeline);
  OWN(normalize)(scratch_of(pipeline), progress, layer, &own, own.first_run + RUN_OF(get_local_id(0)), pixels, ARGUMENTS);
  end_own_accesses(pipeline);
  hand_scratch_over();
}
