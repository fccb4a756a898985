// The work-group of GPUs without a copy engine. All its warps are workers. Between tiles, one reports the last, one claims
// the next and one waits for inputs, side by side. Two groups share a multiprocessor, so that one multiplies while the
// other waits.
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

INLINE void work_through_queue(__local Shared* shared) {
  if (get_local_id(0) < 32) claim_next(shared, shared->tiles);
  sync_workers();
  for (uint turn = 0; shared->tiles[turn].variant != END_OF_LIST; turn ^= 1) {
    __local const Tile* tile = shared->tiles + turn;
#define WORK_ON_VARIANT(number) \
  case number: call_##number(shared, tile); break;
    switch (uniform(tile->variant)) { EACH_VARIANT(WORK_ON_VARIANT) }

    const bool has_claimed = claims_at_once(tile);
    const uint worker = recomputed(get_local_id(0));
    END_BATCH();
    AWAIT_BATCHES_BUT(0);
    sync_workers();
    if (worker == WORKERS - 1) report(shared, tile);
    if (has_claimed) continue;
    if (worker < 32) claim_next(shared, shared->tiles + (turn ^ 1));
    sync_workers();
  }
}

// The first group on a multiprocessor goes by its own number, and the second takes the other queue. So both queues are
// served once two groups run. `launch` differs from that of the launch before.
INLINE uint first_queue(__global uint* seats, uint launch) {
  uint multiprocessor, earlier;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  const uint own = launch * 2 + get_group_id(0) % 2;
  asm volatile("atom.relaxed.gpu.global.exch.b32 %0, [%1], %2;" : "=r"(earlier) : "l"(seats + multiprocessor % SEATS), "r"(own));
  return (earlier ^ own) < 2 ? ~earlier % 2 : own % 2;
}

__kernel __attribute__((reqd_work_group_size(WORKERS, 1, 1))) void run_tiles(RUN_PARAMETERS) {
  __local Shared shared __attribute__((aligned(128)));
  EXIT_UNTIL_EDITED();
#if CAPABILITY < 80
  asm volatile("// one group");  // For the host's edit: Turing has no local memory for a second.
#endif
  const bool chooses = get_local_id(0) == 0 && queues.each[1].count != 0;
  const uint first = chooses ? first_queue(SECTION(uint, seats), queues.each[0].first_claim + 1) : 0;
  if (HAS_ANY_BUFFER_MOVED) {
    set_status(status, STATUS_MOVED);
    return;
  }
  if (get_local_id(0) == 0) {
    shared.layers = (__global const Layer*)records;
    shared.near_layer = UINT_MAX;
    shared.settled = 0;
    shared.queue = first;
  }
  // Every group goes on to the other queue, so all tiles run whichever the groups start with.
#pragma unroll 1
  for (uint turn = 0; turn < QUEUES; ++turn) {
    sync_workers();
    const uint number = (shared.queue + turn) % QUEUES;
    const Queue queue = number == 0 ? queues.each[0] : queues.each[1];
    if (number != 0 && queue.count == 0) continue;
    if (get_local_id(0) < 32) shared.progress = (Progress)START_PROGRESS(queue, number);
    work_through_queue(&shared);
  }
}
