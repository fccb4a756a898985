// Hopper's work-group, one on each multiprocessor. Its warps have roles, joined by rings in local memory:
//
//                +- leader -------- sources -+
//   list - queue +- weight loader - weights -+- eight worker warps - results - storer - flags
//                +- result loader - results -+
//
// The leader claims a tile, tells the other roles of it, and waits for its inputs. Weights wait for nothing, and load
// meanwhile. What goes into the first two rings is up to the tile's kind, which has a function for each.
//
// The host defines USES_RINGS, EACH_VARIANT, which lists the numbers of the work functions, and EACH_LOADING_KIND.

// The part of a fetched tile's layer that its workers read. Lane 0 has the tile's variant and the layer's number.
INLINE void prefetch_layer(__global const Layer* layers, int2 part) {
  const int variant = uniform(part.x), layer = uniform(part.y) & 0xFFFF;
  __global const uchar* line = (__global const uchar*)layers[layer].numbers + lane_number() * 128;
  if (variant != END_OF_LIST && lane_number() < 4) asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

INLINE void lead(Pipeline* pipeline, const Progress* progress, __global const Layer* layers) {
  const uint lane = lane_number();
  uint known_layer = UINT_MAX;
  Leader leader = {.progress = progress, .next = fetch_tile(progress, claim_tile(progress))};
  for (;; advance(&pipeline->queue)) {
    __local Tile* tile = &pipeline->shared->queue[pipeline->queue.slot];
    await_vacancy(&pipeline->queue);
    put_tile(tile, leader.next);
    sync_warp();
    if (lane == 0) arrive(stage_barrier(&pipeline->queue, PUBLISHED));
    if (tile->variant == END_OF_LIST) return;

    // Claiming early hides the claim's latency, but keeps a tile from groups that might be idle.
    leader.runs_ahead = claims_at_once(tile);
    leader.claim = leader.runs_ahead ? claim_tile(progress) : 0;
    __global const Layer* layer = layers + tile->layer;
    if (tile->layer != known_layer && (tile->maps >> lane & 1)) prefetch_map(layer->maps + lane);
    known_layer = tile->layer;
#define LOAD_SOURCES(number, name) \
  case number: name##_load_sources(&leader, pipeline, tile, layer); break;
    switch (tile->kind) {
      EACH_LOADING_KIND(LOAD_SOURCES)
      default: unblock(&leader, pipeline, tile, false);
    }
    sync_warp();
    if (leader.runs_ahead) continue;
    const bool is_eager = tile->is_eager;
    if (is_eager) {
      leader.next = fetch_tile(progress, claim_tile(progress));
      prefetch_layer(layers, leader.next);
    }
    const SlotRing awaited = tile->runs_alone ? pipeline->queue : slot_before(pipeline->queue);
    await_stage(&awaited, RELEASED);
    if (!is_eager) leader.next = fetch_tile(progress, claim_tile(progress));
  }
}

// For the other roles: the next tile, or null at the end of the list.
INLINE __local const Tile* next_tile(const Pipeline* pipeline) {
  await_stage(&pipeline->queue, PUBLISHED);
  __local const Tile* tile = &pipeline->shared->queue[pipeline->queue.slot];
  return tile->variant == END_OF_LIST ? 0 : tile;
}

INLINE void release_tile(Pipeline* pipeline) {
  arrive(stage_barrier(&pipeline->queue, RELEASED));
  advance(&pipeline->queue);
}

INLINE void load_weights(Pipeline* pipeline, __global const Layer* layers) {
  for (__local const Tile* tile; (tile = next_tile(pipeline)) != 0; release_tile(pipeline)) {
    const uint kind = tile->kind;
#define LOAD_WEIGHTS(number, name) \
  if (kind == number) name##_load_weights(pipeline, tile, layers + tile->layer);
    EACH_LOADING_KIND(LOAD_WEIGHTS)
  }
}

#define FOR_EACH_RESULT_SLOT(pipeline, results, place)                                                      \
  for (Place place = results.first; place.x < results.first.x + results.boxes * results.box_width;          \
       place.x += results.box_width)                                                                        \
    for (place.channel = results.first.channel;                                                             \
         place.channel < results.first.channel + results.slots * results.slot_columns;                      \
         place.channel += results.slot_columns, advance(&pipeline->results))

// Readies each result slot, with what the epilogue reads.
INLINE void load_results(Pipeline* pipeline, __global const Layer* layers) {
  for (__local const Tile* tile; (tile = next_tile(pipeline)) != 0;) {
    __global const Layer* layer = layers + tile->layer;
    Results results = tile->results;
    results.first.origin = results.other_origin;
    const ulong2 vectors = vload2(0, tile->vectors);
    const uint vector_bytes = results.slot_columns * 4;
    await_stage(&pipeline->queue, UNBLOCKED);
    release_tile(pipeline);
    FOR_EACH_RESULT_SLOT(pipeline, results, place) {
      const uint loaded = stage_barrier(&pipeline->results, LOADED);
      const uint to = ADDRESS_OF(pipeline->shared->vectors[pipeline->results.slot]);
      const uint offset = (results.first_column + place.channel - results.first.channel) * 4;
      // The vectors need not wait until the slot's last results are stored.
      await(stage_barrier(&pipeline->results, COMPUTED), pipeline->results.parity ^ 1);
      if (results.vectors > 0) copy_bytes(to, vectors.s0 + offset, vector_bytes, loaded);
      if (results.vectors > 1) copy_bytes(to + vector_bytes, vectors.s1 + offset, vector_bytes, loaded);
      await_vacancy(&pipeline->results);
      arrive_expecting(loaded, results.vectors * vector_bytes + results.other_bytes);
      if (results.other_bytes != 0) load_box(result_slot(pipeline), layer->maps + OTHER_MAP, place, loaded);
    }
  }
}

INLINE void store_results(Pipeline* pipeline, const Progress* progress, __global const Layer* layers) {
  for (__local const Tile* tile; (tile = next_tile(pipeline)) != 0;) {
    const uint flag = tile->flag, number = tile->layer;
    const Results results = tile->results;
    __global const Layer* layer = layers + number;
    release_tile(pipeline);
    FOR_EACH_RESULT_SLOT(pipeline, results, place) {
      Place to = place;
      if (results.block_shift != 0) {
        to.origin += layer->block_origins[place.channel >> results.block_shift];
        to.channel &= (1 << results.block_shift) - 1;
      }
      await_stage(&pipeline->results, COMPUTED);
      if (results.is_staged) store_box(result_slot(pipeline), layer->maps + RESULT_MAP, to);
      await_stores_read();
      arrive(stage_barrier(&pipeline->results, STORED));
    }
    await_stores_written();
    report_done(progress, flag, number);
  }
}

// A half of the workers that has no rows lets the operands go by. One function does that for all the variants of a kind.
#define IDLING(kind) (END_OF_LIST - 1 - (kind))

INLINE int own_variant(__local const Tile* tile) {
  int variant = tile->variant;
#define IDLE_WITHOUT_ROWS(number, name) \
  variant = (tile->kind == number) & (get_local_id(0) / 128 >= name##_of(tile)->halves) ? IDLING(number) : variant;
  EACH_LOADING_KIND(IDLE_WITHOUT_ROWS)
  return uniform(variant);
}

INLINE void work(Pipeline* pipeline, const Progress* progress, __global const Layer* layers) {
  // The driver's compiler goes over all of the outermost loop for each inner one that it unrolls, a third of its time. With
  // a second entrance, it sees no loop here. The assembler finds that nothing takes that entrance.
  if (recomputed(0) != 0) goto release;
  for (;; advance(&pipeline->queue)) {
    await_stage(&pipeline->queue, PUBLISHED);
    __local const Tile* tile = &pipeline->shared->queue[pipeline->queue.slot];
#define WORK_ON_VARIANT(number) \
  case number: work_##number(pipeline, progress, tile, layers + tile->layer, progress->status); break;
#define IDLE_IN_KIND(number, name) \
  case IDLING(number): name##_idle(pipeline, tile); break;
    switch (own_variant(tile)) {
      EACH_VARIANT(WORK_ON_VARIANT)
      EACH_LOADING_KIND(IDLE_IN_KIND)
      default: return;
    }
  release:
    sync_warp();
    arrive_as_warp(stage_barrier(&pipeline->queue, RELEASED));
  }
}

__kernel __attribute__((reqd_work_group_size(WORKERS + 128, 1, 1))) void run_tiles(RUN_PARAMETERS) {
  __local Shared shared __attribute__((aligned(1024)));
  EXIT_UNTIL_EDITED();
  const bool has_moved = HAS_ANY_BUFFER_MOVED;
  __global const Layer* layers = (__global const Layer*)records;
  // All at once, since a fence in each layer would cost a twentieth of a small network's time.
  for (uint map = first_layer * MAPS + get_local_id(0); USES_RINGS && map < end_layer * MAPS; map += WORKERS + 128) {
    acquire_map(layers[map / MAPS].maps + map % MAPS);
  }
  Pipeline pipeline = start_pipeline(&shared);
  const Progress progress = START_PROGRESS(queues.each[0], 0);
  if (has_moved) {
    set_status(status, STATUS_MOVED);
    return;
  }

  const int role = uniform(get_local_id(0) / 32) - WORKER_WARPS;
  if (role < 0) {
    take_more_registers();
    work(&pipeline, &progress, layers);
    return;
  }
  give_up_registers();
  if (role == 0) {
    lead(&pipeline, &progress, layers);
  } else if (is_elected()) {
    if (role == 1) load_weights(&pipeline, layers);
    if (role == 2) load_results(&pipeline, layers);
    if (role == 3) store_results(&pipeline, &progress, layers);
  }
}
