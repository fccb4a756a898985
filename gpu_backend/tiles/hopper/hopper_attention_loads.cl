// What all attention tiles share on Hopper. Queries go through the weights' ring, and keys and values through the other.

#define QUERY_BYTES (2 * PAGE_BYTES)  // Of a box, which has 128 queries however many the tile needs.

INLINE __local const AttentionTile* attention_of(__local const Tile* tile) {
  return (__local const AttentionTile*)tile->own;
}

INLINE void load_features(PageRing* ring, __global const TensorMap* map, Place place, uint boxes, uint box_bytes) {
  const Entry entry = claim_entry(ring, pages_for(boxes * box_bytes), boxes * box_bytes);
#pragma unroll 1
  for (uint box = 0; box < boxes; ++box, place.channel += 64) load_box(entry.data + box * box_bytes, map, place, entry.full);
}

// In the order in which the workers finish with them: a block's values follow the next block's keys.
INLINE void attention_load_sources(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer) {
  const AttentionTile own = *attention_of(tile);
  const int image = tile->results.first.image;
#pragma unroll 1
  for (uint block = own.first_block; block <= own.end_block; ++block) {
    const Place keys = {0, block * own.key_block, image, 0, own.key_origin};
    const Place values = {0, keys.x - own.key_block, image, 0, own.value_origin};
    if (block < own.end_block) load_features(&pipeline->sources, layer->maps + KEY_MAP, keys, own.key_boxes, own.key_bytes);
    if (block > own.first_block) load_features(&pipeline->sources, layer->maps + VALUE_MAP, values, own.value_boxes, own.key_bytes);
  }
}

INLINE void attention_load_weights(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer) {
  const AttentionTile own = *attention_of(tile);
  Place place = tile->results.first;
  place.origin = own.query_origin;
  await_stage(&pipeline->queue, UNBLOCKED);
  load_features(&pipeline->weights, layer->maps + QUERY_MAP, place, own.key_boxes, QUERY_BYTES);
}
