// What the roles of a work-group share: the rings in local memory. roles.cl has the picture.
//
// The host defines PAGE_BYTES, which hold 64 rows of 128 bytes, SOURCE_PAGES, WEIGHT_PAGES, and RESULT_BYTES and
// VECTOR_BYTES, the most that a result slot needs.

#define WORKER_WARPS (WORKERS / 32)
#define RESULT_SLOTS 3
#define QUEUE_SLOTS 4

typedef struct {
  uchar sources[SOURCE_PAGES][PAGE_BYTES];
  uchar weights[WEIGHT_PAGES][PAGE_BYTES];
  uchar results[RESULT_SLOTS][RESULT_BYTES];
  float2 vectors[RESULT_SLOTS][VECTOR_BYTES / 8];  // For each result slot, its columns of the epilogue's vectors.
  Tile queue[QUEUE_SLOTS];
  ulong source_barriers[SOURCE_PAGES][2];
  ulong weight_barriers[WEIGHT_PAGES][2];
  ulong result_barriers[RESULT_SLOTS][3];
  ulong queue_barriers[QUEUE_SLOTS][3];
} Shared;
// A work-group may have 227 KB, and aligning this takes one.
typedef char SharedMustFit[sizeof(Shared) <= 226 * 1024 ? 1 : -1];

// A ring of pages. An entry takes as many as it needs, so small tiles get a deep pipeline and large ones fit. It uses
// the barriers of its first page, and starts again at page 0 if it would run past the end. Both ends of the ring work
// out the same places.
typedef struct {
  uint data, barriers, pages;
  uint next;
  uint parities;  // A bit for each page: how often an entry has started there, modulo 2.
  uint starts;    // For the writer, a bit for each page at which an entry starts that may still be in use.
} PageRing;

typedef struct {
  uint data, full, empty, parity;
} Entry;

INLINE Entry next_entry(PageRing* ring, uint pages) {
  // A reader holds one entry until it has the next. So where only two fit, they must not start astray and overlap.
  const bool is_astray = 3 * pages > ring->pages + 1 && ring->next != pages;
  const uint page = is_astray || ring->next + pages > ring->pages ? 0 : ring->next;
  const uint full = ring->barriers + page * 16;
  const Entry entry = {ring->data + page * PAGE_BYTES, full, full + 8, ring->parities >> page & 1};
  ring->next = page + pages;
  ring->parities ^= 1 << page;
  return entry;
}

// Moves on to the next entry if `is_due`, without a branch.
INLINE void step_if(bool is_due, PageRing* ring, uint pages, Entry* entry) {
  PageRing ahead = *ring;
  const Entry next = next_entry(&ahead, pages);
  ring->next = is_due ? ahead.next : ring->next;
  ring->parities = is_due ? ahead.parities : ring->parities;
  entry->data = is_due ? next.data : entry->data;
  entry->full = is_due ? next.full : entry->full;
  entry->empty = entry->full + 8;
  entry->parity = is_due ? next.parity : entry->parity;
}

// For the writer. Entries are freed in order, so it waits only for the last one that starts on these pages. One that
// merely reaches into them was waited for with the entry before. This is one lane's work for every load, and each
// instruction of it counts.
INLINE Entry claim_entry(PageRing* ring, uint pages, uint bytes) {
  const uint parities = ring->parities, previous_end = ring->next;
  const Entry entry = next_entry(ring, pages);
  const uint page = ring->next - pages;
  // At the start of a round, what is left of the round before last is older than all that this one waits for.
  const uint starts = page == 0 ? ring->starts & ((1 << previous_end) - 1) : ring->starts;
  const uint taken = ((1 << pages) - 1) << page;
  if ((starts & taken) != 0) {
    const uint last = 31 - clz(starts & taken);
    await(ring->barriers + last * 16 + 8, ~parities >> last & 1);
  }
  ring->starts = (starts & ~taken) | 1 << page;
  arrive_expecting(entry.full, bytes);
  return entry;
}

// For a reader.
INLINE Entry take_entry(PageRing* ring, uint pages) {
  const Entry entry = next_entry(ring, pages);
  await(entry.full, entry.parity);
  return entry;
}

INLINE uint pages_for(uint bytes) { return (bytes + PAGE_BYTES - 1) / PAGE_BYTES; }

// A ring of slots, each of which passes three barriers in turn.
typedef struct {
  uint barriers, slots;
  uint slot, parity;
} SlotRing;

enum { LOADED, COMPUTED, STORED };       // A result slot: by the result loader, the workers, and the storer.
enum { PUBLISHED, UNBLOCKED, RELEASED };  // A queue slot: by the leader, the leader, and all the other warps.

INLINE uint stage_barrier(const SlotRing* ring, int stage) { return ring->barriers + ring->slot * 24 + stage * 8; }
INLINE void await_stage(const SlotRing* ring, int stage) { await(stage_barrier(ring, stage), ring->parity); }
// Waits for the slot's previous use to pass its last barrier.
INLINE void await_vacancy(const SlotRing* ring) { await(stage_barrier(ring, 2), ring->parity ^ 1); }

INLINE void advance(SlotRing* ring) {
  if (++ring->slot < ring->slots) return;
  ring->slot = 0;
  ring->parity ^= 1;
}

INLINE SlotRing slot_before(SlotRing ring) {
  ring.parity ^= ring.slot == 0;
  ring.slot = (ring.slot == 0 ? ring.slots : ring.slot) - 1;
  return ring;
}

// One role's view of the group.
typedef struct {
  __local Shared* shared;
  PageRing sources, weights;
  SlotRing results, queue;
} Pipeline;

// Called by the whole group.
INLINE Pipeline start_pipeline(__local Shared* shared) {
  const uint item = get_local_id(0);
  if (item < SOURCE_PAGES) {
    init_barrier(ADDRESS_OF(&shared->source_barriers[item][0]), 1);
    init_barrier(ADDRESS_OF(&shared->source_barriers[item][1]), WORKER_WARPS);
  }
  if (item < WEIGHT_PAGES) {
    init_barrier(ADDRESS_OF(&shared->weight_barriers[item][0]), 1);
    init_barrier(ADDRESS_OF(&shared->weight_barriers[item][1]), WORKER_WARPS);
  }
  if (item < RESULT_SLOTS * 3) {
    init_barrier(ADDRESS_OF(shared->result_barriers) + item * 8, item % 3 == COMPUTED ? WORKER_WARPS : 1);
  }
  if (item < QUEUE_SLOTS * 3) {
    init_barrier(ADDRESS_OF(shared->queue_barriers) + item * 8, item % 3 == RELEASED ? WORKER_WARPS + 3 : 1);
  }
  fence_engines_local();
  barrier(CLK_LOCAL_MEM_FENCE);
  const Pipeline pipeline = {shared,
                             {ADDRESS_OF(shared->sources), ADDRESS_OF(shared->source_barriers), SOURCE_PAGES, 0, 0, 0},
                             {ADDRESS_OF(shared->weights), ADDRESS_OF(shared->weight_barriers), WEIGHT_PAGES, 0, 0, 0},
                             {ADDRESS_OF(shared->result_barriers), RESULT_SLOTS, 0, 0},
                             {ADDRESS_OF(shared->queue_barriers), QUEUE_SLOTS, 0, 0}};
  return pipeline;
}

INLINE uint result_slot(const Pipeline* pipeline) {
  return ADDRESS_OF(pipeline->shared->results) + pipeline->results.slot * RESULT_BYTES;
}

// A worker's warp has 16 rows of a tile, unless it has those of a warp in the first half.
INLINE uint first_row_of_warp(const bool halves_share_rows) { return get_local_id(0) / 32 % (halves_share_rows ? 4 : 8) * 16; }

// The 16 bytes that this lane names when its warp moves 32 bytes of each of its 16 rows of the current result slot.
// Rows have 128 bytes, 64 or 32, and the copy engine swizzles each 128.
INLINE uint own_matrix_row(const Pipeline* pipeline, uint first_row, const int row_bytes, int part) {
  const uint lane = lane_number();
  const uint swizzle = lane % 8 * row_bytes / 128;
  return result_slot(pipeline) + (first_row + lane % 16) * row_bytes + ((part * 2 + lane / 16) ^ swizzle) * 16;
}

// The slot's words that correspond to this lane's sums.
INLINE void load_block(const Pipeline* pipeline, uint first_row, const int row_bytes, uint words[16]) {
#pragma unroll
  for (int part = 0; part < row_bytes / 32; ++part) load_matrices(own_matrix_row(pipeline, first_row, row_bytes, part), words + part * 4);
}

// Only the first `bytes` of each row need be right.
INLINE void store_block(const Pipeline* pipeline, uint first_row, const int row_bytes, const int bytes, const uint words[16]) {
#pragma unroll
  for (int part = 0; part < (bytes + 31) / 32; ++part) store_matrices(own_matrix_row(pipeline, first_row, row_bytes, part), words + part * 4);
  fence_engines_local();
}

// A worker's warp is done with the current result slot.
INLINE void pass_results_on(Pipeline* pipeline) {
  sync_warp();
  arrive_as_warp(stage_barrier(&pipeline->results, COMPUTED));
  advance(&pipeline->results);
}

INLINE void free_operands(uint source_barrier, uint weights_barrier) {
  arrive_as_warp(source_barrier);
  arrive_as_warp(weights_barrier);
}

// What a half of the workers does with result slots in which it has nothing.
INLINE void pass_slots_on(Pipeline* pipeline, uint slots) {
#pragma unroll 1
  for (; slots > 0; --slots) {
    await_stage(&pipeline->results, LOADED);
    pass_results_on(pipeline);
  }
}

// The workers are two halves of four warps, each of which multiplies 64 rows.
INLINE uint own_half() { return agreed(get_local_id(0) / 128); }

// For a tile that reads and writes global memory by itself. Its result slot only says when it is done.
INLINE void begin_own_accesses(Pipeline* pipeline) { await_stage(&pipeline->queue, UNBLOCKED); }
INLINE bool is_known_to_wait(const Pipeline* pipeline) {
  return !is_complete(stage_barrier(&pipeline->queue, UNBLOCKED), pipeline->queue.parity);
}
INLINE void end_own_accesses(Pipeline* pipeline) {
  await_stage(&pipeline->results, LOADED);
  pass_results_on(pipeline);
}

// The local memory that a tile which runs alone may use, between two calls of `hand_scratch_over`.
INLINE __local void* scratch_of(const Pipeline* pipeline) { return pipeline->shared->sources; }
INLINE void hand_scratch_over() {
  fence_engines_local();
  sync_workers();
}
