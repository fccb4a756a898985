// An attention tile on `mma.sync`, with 16 queries for each warp. The ring holds two blocks of keys, each with its values.
// A warp reads its own queries from global memory: once if they are short, and else for each block.

#define ENTRY_BYTES ((KEY_BOXES + VALUE_BOXES) * KEY_BYTES)
#define HOLDS_QUERIES (SLICES <= 4)

// `parts` of 16 bytes of each key or value of a block.
INLINE void OWN(load_tokens)(uint to, __local const TensorMap* map, int origin, uint first, uint first_image, const int parts) {
  const uint worker = recomputed(get_local_id(0));
#pragma unroll
  for (int box = 0; box * 8 < parts; ++box) {
    const uint part = worker % 8, channel = box * 64 + part * 8, bytes = bytes_from(map, channel, 2);
    const ulong start = address_of(map, origin, channel, 2);
#pragma unroll
    for (uint first_row = 0; first_row < IMAGES * KEY_BLOCK; first_row += WORKERS / 8) {
      const uint row = first_row + worker / 8, image = IMAGES > 1 ? row / KEY_BLOCK : 0;
      const int3 pixel = (int3)(first + row - image * KEY_BLOCK, first_image + image, 0);
      const bool exists = (pixel.x < map->extents[1]) & (IMAGES == 1 || pixel.y < map->extents[2]);
      if (row >= IMAGES * KEY_BLOCK || box * 8 + part >= parts) continue;
      copy_part(to + box * KEY_BYTES + part_of_row(row, part), start + (ulong)parts_to(map, pixel) * 16, exists ? bytes : 0);
    }
  }
}

INLINE uint OWN(entry_of)(const Pipeline* pipeline, uint block) {
  return ADDRESS_OF(pipeline->shared->ring) + block % 2 * ENTRY_BYTES;
}

INLINE void OWN(load_block)(const Pipeline* pipeline, __local const Layer* near, uint block) {
  __local const AttentionTile* own = (__local const AttentionTile*)pipeline->tile->own;
  const uint to = OWN(entry_of)(pipeline, block), image = pipeline->tile->results.first.image;
  OWN(load_tokens)(to, near->maps + KEY_MAP, own->key_origin, block * KEY_BLOCK, image, SLICES * 2);
  OWN(load_tokens)(to + KEY_BOXES * KEY_BYTES, near->maps + VALUE_MAP, own->value_origin, block * KEY_BLOCK, image, WIDTH / 8);
  END_BATCH();
}

// Rows past the end repeat the last one.
INLINE void OWN(load_queries)(const Pipeline* pipeline, __local const Layer* near, const OWN(Rows) * rows, int slice, uint words[4]) {
  __local const TensorMap* map = near->maps + QUERY_MAP;
  const uint lane = recomputed(lane_number()), query = recomputed(rows->query);
#pragma unroll
  for (int word = 0; word < 4; ++word) {
    const int channel = slice * 16 + word / 2 * 8 + lane % 4 * 2, left = slice + 1 < SLICES ? 2 : (int)map->extents[0] - channel;
    const int3 pixel = (int3)(min(query + word % 2 * 8, map->extents[1] - 1), min(rows->image, map->extents[2] - 1), 0);
    const ulong from = address_of(map, ((__local const AttentionTile*)pipeline->tile->own)->query_origin, channel, 2);
    words[word] = left <= 0 ? 0 : *(__global const uint*)(from + distance_to(map, pixel)) & (left == 1 ? 0xFFFF : UINT_MAX);
  }
}

INLINE void OWN(score)(uint keys, int slice, const uint queries[4], float scores[KEY_BLOCK / 2]) {
  const uint lane = lane_number();
#pragma unroll
  for (int key = 0; key < KEY_BLOCK; key += 16) {
    uint right[4];
    load_matrices(keys + slice / 4 * KEY_BYTES + key * 128 + part_of_row(lane / 16 * 8 + lane % 8, slice % 4 * 2 + lane / 8 % 2), right);
    multiply_halves(scores + key / 2, queries, vload2(0, right));
    multiply_halves(scores + key / 2 + 4, queries, vload2(1, right));
  }
}

INLINE void OWN(add_values)(uint values, const uint powers[KEY_BLOCK / 4], float sums[WIDTH / 2]) {
  const uint lane = recomputed(lane_number());
#pragma unroll
  for (int key = 0; key < KEY_BLOCK; key += 16) {
#pragma unroll
    for (int feature = 0; feature < WIDTH; feature += 16) {
      uint right[4];
      load_transposed_matrices(values + feature / 64 * KEY_BYTES + key * 128 + part_of_row(lane % 16, feature % 64 / 8 + lane / 16), right);
      multiply_halves(sums + feature / 2, powers + key / 4, vload2(0, right));
      if (feature + 8 < WIDTH) multiply_halves(sums + feature / 2 + 4, powers + key / 4, vload2(1, right));
    }
  }
}

INLINE void OWN(store_rows)(__local const Tile* tile, __local const TensorMap* map, const OWN(Rows) * rows, const uint pairs[WIDTH / 4]) {
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const int3 pixel = (int3)(rows->query + row * 8, rows->image, 0);
    if (pixel.x >= tile->results.first.x + map->box[1] || !is_inside(map, pixel)) continue;
    __global uint* to = (__global uint*)(address_of(map, tile->results.first.origin, 0, 2) + distance_to(map, pixel));
#pragma unroll
    for (int part = 0; part < WIDTH / 8; ++part) to[part * 4 + lane_number() % 4] = pairs[part * 2 + row];
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  __local const Layer* near = near_layer(pipeline, layer);
  DECLARE_POINTERS
  const AttentionTile own = OWN(blocks_of)(tile);
  OWN(Rows) rows = OWN(first_rows)(tile);
  const bool has_queries = uniform(rows.query - tile->results.first.x < near->maps[RESULT_MAP].box[1]);
  const uint own_keys = get_local_id(0) / (WORKERS / IMAGES) * (KEY_BLOCK * 128);
  float sums[WIDTH / 2] = {0};
  uint queries[SLICES][4];
  begin_own_accesses(pipeline);
  OWN(load_block)(pipeline, near, own.first_block);
#pragma unroll
  for (int slice = 0; slice < SLICES; ++slice) {
    if (HOLDS_QUERIES) OWN(load_queries)(pipeline, near, &rows, slice, queries[slice]);
  }

#pragma unroll 1
  for (uint block = own.first_block; block < own.end_block; ++block) {
    AWAIT_BATCHES_BUT(0);
    sync_workers();
    if (!HAS_ONE_BLOCK && block + 1 < own.end_block) OWN(load_block)(pipeline, near, block + 1);
    if (!has_queries) continue;
    const uint keys = OWN(entry_of)(pipeline, block) + own_keys;
    float scores[KEY_BLOCK / 2] = {0};
    uint powers[KEY_BLOCK / 4];
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      if (!HOLDS_QUERIES) OWN(load_queries)(pipeline, near, &rows, slice, queries[slice]);
      OWN(score)(keys, slice, queries[slice], scores);
    }
    OWN(find_peaks)(&rows, &own, block, scores, ARGUMENTS);
    OWN(lower)(&rows, scores, scores);
    OWN(rescale)(&rows, sums);
#pragma unroll
    for (int slice = 0; slice < KEY_BLOCK / 16; ++slice) OWN(raise)(&rows, scores + slice * 8, powers + slice * 4);
    OWN(add_values)(keys + KEY_BOXES * KEY_BYTES, powers, sums);
  }
  uint pairs[WIDTH / 4];
  OWN(normalize)(&rows, sums, pairs);
  OWN(store_rows)(tile, near->maps + RESULT_MAP, &rows, pairs);
}
