// What all attention tiles share on Hopper. Queries go through the weights' ring, and keys and values through the other.

#define QUERY_BYTES (2 * PAGE_BYTES)  // Of a box, which has 128 queries however many the tile needs.

INLINE __local const AttentionTile* attention_of(__local const Tile* tile) {
  return (__local const AttentionTile*)tile->own;
}

// The workers' halves take turns at the special function units. In step, both would want them at once, and then neither.
typedef struct {
  bool is_shared;
  uint part;
} Turns;

#define FIRST_TURN_BARRIER 2

INLINE void await_turn(Turns turns) {
  if (turns.is_shared) asm volatile("bar.sync %0, %1;" ::"r"(FIRST_TURN_BARRIER + turns.part), "n"(WORKERS) : "memory");
}

INLINE void pass_turn_on(Turns turns, bool is_last) {
  if (!turns.is_shared || (is_last && turns.part == 1)) return;
  asm volatile("bar.arrive %0, %1;" ::"r"(FIRST_TURN_BARRIER + 1 - turns.part), "n"(WORKERS) : "memory");
}

INLINE Turns start_turns(__local const Tile* tile, uint part) {
  const Turns turns = {agreed(attention_of(tile)->halves) == 2, part};
  if (part == 1) pass_turn_on(turns, false);
  return turns;
}

INLINE Entry claim_features(PageRing* ring, uint boxes, uint box_bytes) {
  return claim_entry(ring, pages_for(boxes * box_bytes), boxes * box_bytes);
}

INLINE void load_features(Entry entry, __global const TensorMap* map, Place place, uint boxes, uint box_bytes) {
#pragma unroll 1
  for (uint box = 0; box < boxes; ++box, place.channel += 64) load_box(entry.data + box * box_bytes, map, place, entry.full);
}

// In the order in which the workers finish with them: a block's values follow the next block's keys.
INLINE void attention_load_sources(Leader* leader, Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer) {
  const AttentionTile own = *attention_of(tile);
  const int image = tile->results.first.image;
  if (!unblock(leader, pipeline, tile, true)) return;
#pragma unroll 1
  for (uint block = own.first_block; block <= own.end_block; ++block) {
    const Place keys = {0, block * own.key_block, image, 0, own.key_origin};
    const Place values = {0, keys.x - own.key_block, image, 0, own.value_origin};
    if (block < own.end_block) {
      const Entry entry = claim_features(&pipeline->sources, own.key_boxes, own.key_bytes);
      load_features(entry, layer->maps + KEY_MAP, keys, own.key_boxes, own.key_bytes);
    }
    if (block > own.first_block) {
      const Entry entry = claim_features(&pipeline->sources, own.value_boxes, own.key_bytes);
      load_features(entry, layer->maps + VALUE_MAP, values, own.value_boxes, own.key_bytes);
    }
  }
}

INLINE void attention_load_weights(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer) {
  const AttentionTile own = *attention_of(tile);
  Place place = tile->results.first;
  place.origin = own.query_origin;
  const Entry entry = claim_features(&pipeline->weights, own.key_boxes, QUERY_BYTES);
  await_stage(&pipeline->queue, UNBLOCKED);
  load_features(entry, layer->maps + QUERY_MAP, place, own.key_boxes, QUERY_BYTES);
}

INLINE void attention_idle(Pipeline* pipeline, __local const Tile* tile) {
  __local const AttentionTile* own = attention_of(tile);
  const uint key_pages = agreed(pages_for(own->key_boxes * own->key_bytes));
  const uint value_pages = agreed(pages_for(own->value_boxes * own->key_bytes));
  const uint blocks = agreed(own->end_block - own->first_block);
  free_operands(0, take_entry(&pipeline->weights, agreed(pages_for(own->key_boxes * QUERY_BYTES))).empty);
#pragma unroll 1
  for (uint block = 0; block <= blocks; ++block) {
    if (block < blocks) free_operands(take_entry(&pipeline->sources, key_pages).empty, 0);
    if (block > 0) free_operands(take_entry(&pipeline->sources, value_pages).empty, 0);
  }
  pass_slots_on(pipeline, agreed(tile->results.slots));
}
