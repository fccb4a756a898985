// The work-group of GPUs without a copy engine. All its warps are workers, and the first also claims tiles and waits for
// their inputs. Two groups share a multiprocessor, so that one multiplies while the other waits.
//
// The host defines EACH_VARIANT, which lists the numbers of the work functions.

__kernel __attribute__((reqd_work_group_size(WORKERS, 1, 1))) void run_tiles(RUN_PARAMETERS) {
  __local Shared shared __attribute__((aligned(128)));
  const Progress progress = START_PROGRESS;
  const uint warp = uniform(get_local_id(0) / 32);
  if (HAS_ANY_BUFFER_MOVED) {
    atomic_or(status, STATUS_MOVED);
    return;
  }
  if (warp == 0) {
    shared.settled = 0;
    put_tile(shared.tiles, fetch_tile(&progress, claim_tile(&progress)));
  }
  for (uint turn = 0;; turn ^= 1) {
    sync_workers();
    __local const Tile* tile = shared.tiles + turn;
    if (tile->variant == END_OF_LIST) return;
    // Claiming early hides the claim's latency, but keeps a tile from groups that might be idle.
    const bool is_eager = tile->is_eager && !tile->runs_alone;
    if (warp == 1 && is_eager) put_tile(shared.tiles + (turn ^ 1), fetch_tile(&progress, claim_tile(&progress)));

    Pipeline pipeline = {&shared, &progress, tile};
#define WORK_ON_VARIANT(number) \
  case number: work_##number(&pipeline, &progress, tile, (__global const Layer*)records + tile->layer, status); break;
    switch (uniform(tile->variant)) { EACH_VARIANT(WORK_ON_VARIANT) }
    sync_workers();
    if (warp == 0 && !is_eager) put_tile(shared.tiles + (turn ^ 1), fetch_tile(&progress, claim_tile(&progress)));
    if (get_local_id(0) == 32) report_done(&progress, tile->flag, tile->layer);
  }
}
