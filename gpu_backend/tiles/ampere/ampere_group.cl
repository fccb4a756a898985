// The work-group of GPUs without a copy engine. All its warps are workers, and the first also claims tiles and waits for
// their inputs. Two groups share a multiprocessor, so that one multiplies while the other waits.
//
// The host defines EACH_VARIANT, which lists the numbers of the work functions.

// These are true calls. Otherwise the compiler computes every variant's addresses once, before the first tile, and they
// crowd each other's sums out of the registers.
#define DEFINE_CALL(number)                                                                            \
  static __attribute__((noinline)) void call_##number(__local Shared* shared, __local const Tile* tile) { \
    const Progress progress = shared->progress;                                                        \
    Pipeline pipeline = {shared, &progress, tile};                                                     \
    work_##number(&pipeline, &progress, tile, shared->layers + tile->layer, progress.status);          \
  }
EACH_VARIANT(DEFINE_CALL)

INLINE void claim_next(__local Shared* shared, __local Tile* place) {
  const Progress progress = shared->progress;
  put_tile(place, fetch_tile(&progress, claim_tile(&progress)));
}

INLINE void report(__local Shared* shared, __local const Tile* tile) {
  const Progress progress = shared->progress;
  report_done(&progress, tile->flag, tile->layer);
}

__kernel __attribute__((reqd_work_group_size(WORKERS, 1, 1))) void run_tiles(RUN_PARAMETERS) {
  __local Shared shared __attribute__((aligned(128)));
  EXIT_UNTIL_EDITED();
  const Progress start = START_PROGRESS;
#if CAPABILITY < 80
  asm volatile("// one group");  // For the host's edit: Turing has no local memory for a second.
#endif
  if (HAS_ANY_BUFFER_MOVED) {
    atomic_or(status, STATUS_MOVED);
    return;
  }
  if (get_local_id(0) < 32) {
    shared.progress = start;
    shared.layers = (__global const Layer*)records;
    shared.settled = 0;
    claim_next(&shared, shared.tiles);
  }
  for (uint turn = 0;; turn ^= 1) {
    sync_workers();
    __local const Tile* tile = shared.tiles + turn;
    if (tile->variant == END_OF_LIST) return;
    // Claiming early hides the claim's latency, but keeps a tile from groups that might be idle.
    if (recomputed(get_local_id(0)) / 32 == 1 && claims_at_once(tile)) claim_next(&shared, shared.tiles + (turn ^ 1));

#define WORK_ON_VARIANT(number) \
  case number: call_##number(&shared, tile); break;
    switch (uniform(tile->variant)) { EACH_VARIANT(WORK_ON_VARIANT) }
    sync_workers();
    if (recomputed(get_local_id(0)) < 32 && !claims_at_once(tile)) claim_next(&shared, shared.tiles + (turn ^ 1));
    if (recomputed(get_local_id(0)) == 32) report(&shared, tile);
  }
}
