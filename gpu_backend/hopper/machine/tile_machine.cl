// Runs a list of tiles, of one layer or of many, with one work-group on each multiprocessor.
//
//                +- leader -------- sources -+
//   list - queue +- weight loader - weights -+- eight worker warps - results - storer - flags
//                +- result loader - results -+
//
// The leader claims the list's next tile, tells the other roles of it, and waits for the flags of the tiles that it
// reads. So layers overlap, and no barrier spans the grid. Weights wait for nothing, and load meanwhile.
//
// A tile waits only for tiles before it in the list, and those have been claimed by groups that are running. So the
// launch ends however few groups the GPU runs together. The wait is bounded all the same.
//
// Counters are never reset: they grow by the same amount with each inference, and `epoch` counts those.
// The host defines EACH_VARIANT, which lists the numbers of the work functions.

#define END_OF_LIST (-1)
#define MOST_POLLS (1 << 20)  // About half a second.

typedef struct {
  __global uint* claims;
  __global uint* flags;               // For each tile, the last epoch in which it finished.
  __global uint* finished;            // For each layer, how many of its tiles have.
  __global const uint* layer_sizes;
  __global uint* status;
  uint epoch;
} Progress;

typedef struct {
  __global const Tile* tiles;
  uint count;
  uint first_claim;  // What the claim counter held when the launch began.
} List;

INLINE void await_word(const Progress* progress, __global const uint* word, uint goal) {
  for (uint polls = 1; load_acquire(word) != goal; ++polls) {
    if (polls % 1024 != 0) continue;
    // Once one wait has failed the inference is lost, and all the others end early.
    if (polls == MOST_POLLS) atomic_or(progress->status, STATUS_TIMED_OUT);
    if (load_acquire(progress->status) & STATUS_TIMED_OUT) return;
  }
}

// The whole warp polls. `settled` counts the layers that this group knows to be complete.
INLINE void await_inputs(const Progress* progress, __local const Tile* tile, uint* settled) {
  const uint first_count = tile->wait_count[0], count = first_count + tile->wait_count[1];
  if (count == 0 && *settled >= tile->settled_layers) return;

  for (uint layer = *settled + lane_number(); layer < tile->settled_layers; layer += 32) {
    await_word(progress, progress->finished + layer, progress->epoch * progress->layer_sizes[layer]);
  }
  *settled = max(*settled, (uint)tile->settled_layers);
  for (uint which = lane_number(); which < count; which += 32) {
    const uint flag = which < first_count ? tile->wait_first[0] + which : tile->wait_first[1] + which - first_count;
    await_word(progress, progress->flags + flag, progress->epoch);
  }
  sync_warp();
  fence_engines_global();
}

// The boxes, in each the chunks, and in each the taps. It is one loop without branches, as that runs much faster.
INLINE void load_sources(Pipeline* pipeline, const Tile tile, __global const Layer* layer) {
  const uint pages = pages_for(tile.source_bytes);
  uint across = 0, down = 0, chunk = 0, box_x = tile.source_x;
  for (uint left = tile.boxes * tile.chunks * tile.loads_down * tile.loads_across; left > 0; left -= tile.loads_in_entry) {
    const Entry entry = claim_entry(&pipeline->sources, tile.loads_in_entry * pages, tile.loads_in_entry * tile.source_bytes);
    uint load = 0;
#pragma unroll 1
    do {
      const int4 place = (int4)(tile.source_channel + chunk * tile.chunk_channels, box_x + across * tile.dilation_across,
                                tile.image, tile.source_y + down * tile.dilation_down);
      load_box(entry.data + load * pages * PAGE_BYTES, layer->source_maps[across & tile.alternates_sources], place, entry.full);
      const bool ends_row = across + 1 == tile.loads_across;
      const bool ends_chunk = ends_row & (down + 1 == tile.loads_down);
      const bool ends_box = ends_chunk & (chunk + 1 == tile.chunks);
      across = ends_row ? 0 : across + 1;
      down = ends_chunk ? 0 : down + ends_row;
      chunk = ends_box ? 0 : chunk + ends_chunk;
      box_x += ends_box ? tile.box_advance : 0;
    } while (++load < tile.loads_in_entry);
  }
}

INLINE uint claim_tile(const Progress* progress) { return lane_number() == 0 ? atomic_inc(progress->claims) : 0; }

// This lane's word of the claimed tile's record.
INLINE int fetch_tile(const List* list, uint claim) {
  const uint index = uniform(claim) - list->first_claim;
  return index < list->count ? ((__global const int*)(list->tiles + index))[lane_number()] : END_OF_LIST;
}

INLINE void lead(Pipeline* pipeline, const Progress* progress, const List* list, __global const Layer* layers) {
  const uint lane = lane_number();
  uint settled = 0;
  int word = fetch_tile(list, claim_tile(progress));
  SlotRing previous = pipeline->queue;
  previous.parity ^= 1;
  for (;; previous = pipeline->queue, advance(&pipeline->queue)) {
    __local Tile* tile = &pipeline->shared->queue[pipeline->queue.slot];
    await_vacancy(&pipeline->queue);
    ((__local int*)tile)[lane] = word;
    sync_warp();
    if (lane == 0) arrive(stage_barrier(&pipeline->queue, PUBLISHED));
    const Tile copy = *tile;
    if (copy.variant == END_OF_LIST) return;

    // Claiming early hides the claim's latency, but keeps a tile from groups that might be idle.
    const uint claim = copy.is_eager ? claim_tile(progress) : 0;
    __global const Layer* layer = layers + copy.layer;
    if (lane <= copy.alternates_sources && copy.chunks != 0) prefetch_map(layer->source_maps[lane]);
    await_inputs(progress, tile, &settled);
    if (copy.is_eager) word = fetch_tile(list, claim);
    sync_warp();
    if (is_elected()) {
      arrive(stage_barrier(&pipeline->queue, UNBLOCKED));
      load_sources(pipeline, copy, layer);
    }
    sync_warp();
    if (copy.is_eager) continue;
    // Polling empties the multiprocessor's cache, through which a routine reads.
    const SlotRing awaited = copy.chunks == 0 ? pipeline->queue : previous;
    await_stage(&awaited, RELEASED);
    word = fetch_tile(list, claim_tile(progress));
  }
}

// For the roles that are one lane: copies the next tile out of the queue, once it has passed `stage`.
INLINE bool take_tile(Pipeline* pipeline, int stage, Tile* tile) {
  await_stage(&pipeline->queue, PUBLISHED);
  *tile = pipeline->shared->queue[pipeline->queue.slot];
  if (tile->variant == END_OF_LIST) return false;
  await_stage(&pipeline->queue, stage);
  arrive(stage_barrier(&pipeline->queue, RELEASED));
  advance(&pipeline->queue);
  return true;
}

// Weights lie in memory as they will in their ring.
INLINE void load_weights(Pipeline* pipeline) {
  for (Tile tile; take_tile(pipeline, PUBLISHED, &tile);) {
    const uint bytes = tile.stage_kilobytes * 1024;
    if (tile.prefetches_weights) prefetch_bytes(tile.weights, tile.stages * bytes);
    for (uint box = 0; box < (tile.keeps_weights ? 1 : tile.boxes); ++box) {
#pragma unroll 1
      for (uint stage = 0; stage < tile.stages; ++stage) {
        const Entry entry = claim_entry(&pipeline->weights, pages_for(bytes), bytes);
        copy_bytes(entry.data, tile.weights + stage * bytes, bytes, entry.full);
      }
    }
  }
}

// A tile's result slots are its blocks of columns, box by box.
#define FOR_EACH_RESULT_SLOT(pipeline, tile, place)                                                          \
  for (int4 place = (int4)(0, tile.x, tile.image, tile.y); place.s1 < tile.x + tile.boxes * tile.box_width; \
       place.s1 += tile.box_width)                                                                          \
    for (place.s0 = tile.column; place.s0 < tile.column + tile.result_slots * tile.slot_columns;            \
         place.s0 += tile.slot_columns, advance(&pipeline->results))

// Readies each result slot, with what the epilogue reads.
INLINE void load_results(Pipeline* pipeline, __global const Layer* layers) {
  for (Tile tile; take_tile(pipeline, UNBLOCKED, &tile);) {
    __global const Layer* layer = layers + tile.layer;
    const uint vector_bytes = tile.slot_columns * 4;
    const uint bytes = ((tile.vectors[0] != 0) + (tile.vectors[1] != 0)) * vector_bytes + tile.other_bytes;
    FOR_EACH_RESULT_SLOT(pipeline, tile, place) {
      const uint loaded = stage_barrier(&pipeline->results, LOADED);
      await_vacancy(&pipeline->results);
      arrive_expecting(loaded, bytes);
      const uint vectors = ADDRESS_OF(pipeline->shared->vectors[pipeline->results.slot]);
      if (tile.vectors[0] != 0) copy_bytes(vectors, tile.vectors[0] + place.s0 * 4, vector_bytes, loaded);
      if (tile.vectors[1] != 0) copy_bytes(vectors + vector_bytes, tile.vectors[1] + place.s0 * 4, vector_bytes, loaded);
      if (tile.other_bytes != 0) load_box(result_slot(pipeline), layer->other_map, place, loaded);
    }
  }
}

INLINE void store_results(Pipeline* pipeline, const Progress* progress, __global const Layer* layers) {
  for (Tile tile; take_tile(pipeline, PUBLISHED, &tile);) {
    __global const Layer* layer = layers + tile.layer;
    if (tile.is_staged) prefetch_map(layer->result_map);
    if (tile.other_bytes != 0) prefetch_map(layer->other_map);
    FOR_EACH_RESULT_SLOT(pipeline, tile, place) {
      await_stage(&pipeline->results, COMPUTED);
      if (tile.is_staged) store_box(result_slot(pipeline), layer->result_map, place);
      await_stores_read();
      arrive(stage_barrier(&pipeline->results, STORED));
    }
    await_stores_written();
    fence_release();
    increment(progress->flags + tile.flag);
    increment(progress->finished + tile.layer);
  }
}

INLINE void work(Pipeline* pipeline, __global const Layer* layers, __global uint* status) {
  for (;; advance(&pipeline->queue)) {
    await_stage(&pipeline->queue, PUBLISHED);
    __local const Tile* tile = &pipeline->shared->queue[pipeline->queue.slot];
#define WORK_ON_VARIANT(number) \
  case number: work_##number(pipeline, tile, layers + tile->layer, status); break;
    switch (uniform(tile->variant)) {
      EACH_VARIANT(WORK_ON_VARIANT)
      default: return;
    }
    sync_warp();
    if (lane_number() == 0) arrive(stage_barrier(&pipeline->queue, RELEASED));
  }
}

// `counters` holds the claims, then a word for each layer, then from `first_flag` on one for each tile.
__kernel __attribute__((reqd_work_group_size(WORKERS + 128, 1, 1))) void run_tiles(
    uint first_tile, uint count, uint first_claim, uint epoch, __global const Tile* tiles, __global const Layer* layers,
    __global const uint* layer_sizes, __global uint* counters, uint first_flag, __global uint* status) {
  __local Shared shared __attribute__((aligned(1024)));
  Pipeline pipeline = start_pipeline(&shared);
  const Progress progress = {counters, counters + first_flag, counters + 32, layer_sizes, status, epoch};

  const int role = uniform(get_local_id(0) / 32) - WORKER_WARPS;
  if (role < 0) {
    take_more_registers();
    work(&pipeline, layers, status);
    return;
  }
  give_up_registers();
  if (role == 0) {
    const List list = {tiles + first_tile, count, first_claim};
    lead(&pipeline, &progress, &list, layers);
  } else if (is_elected()) {
    if (role == 1) load_weights(&pipeline);
    if (role == 2) load_results(&pipeline, layers);
    if (role == 3) store_results(&pipeline, &progress, layers);
  }
}
