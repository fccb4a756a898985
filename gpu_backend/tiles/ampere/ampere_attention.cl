// An attention tile on `mma.sync`, with 16 queries for each warp. The ring holds two blocks of keys, each with its values.
//
// Long queries leave a warp no registers for loading. The tile then has 64 rows, whose warps keep most of their queries
// behind the ring's entries, and the other warps load. The host defines ALL_LOAD, which is 0 for such a tile.
//
// Any order of the features gives the same score. So of each pair of slices, a lane takes 16 bytes that lie together, of its
// queries and of a key; and 8 bytes of a last slice that has no second.

#define ENTRY_BYTES ((KEY_BOXES + VALUE_BOXES) * KEY_BYTES)
#define LOADERS (ALL_LOAD ? WORKERS : WORKERS / 2)
#define PAIRS_OF_SLICES ((SLICES + 1) / 2)
#define IS_HELD(pair) (ALL_LOAD || (pair) == 0)
#define IS_WHOLE(pair) ((pair) * 2 + 1 < SLICES)

// A swizzle for those reads, which touch two rows or four at a time.
INLINE uint OWN(part_of_key)(uint row, uint part) { return row * 128 + (part ^ (row % 2 * 4 | row & 2)) * 16; }

// A loader's view of the keys or the values.
typedef struct {
  ulong start;  // Of its part of the first token.
  int bytes;    // From there to the token's end.
  uint2 extents, strides;
} OWN(Tokens);

typedef struct {
  OWN(Tokens) keys, values;
  uint loader, first_image;
} OWN(Sources);

INLINE OWN(Tokens) OWN(tokens_of)(__local const TensorMap* map, int origin, uint part) {
  return (OWN(Tokens)){address_of(map, origin, part * 8, 2), ((int)map->extents[0] - (int)part * 8) * 2,
                       vload2(0, map->extents + 1), convert_uint2(vload2(0, map->strides) / 16)};
}

INLINE OWN(Sources) OWN(sources_of)(const Pipeline* pipeline, __local const Layer* near) {
  __local const AttentionTile* own = (__local const AttentionTile*)pipeline->tile->own;
  const uint loader = ALL_LOAD ? recomputed(get_local_id(0)) : get_local_id(0) % LOADERS;
  return (OWN(Sources)){OWN(tokens_of)(near->maps + KEY_MAP, own->key_origin, loader % 8),
                        OWN(tokens_of)(near->maps + VALUE_MAP, own->value_origin, loader % 8), loader,
                        pipeline->tile->results.first.image};
}

INLINE void OWN(load_tokens)(uint to, OWN(Sources) sources, uint first, const bool are_keys) {
  const OWN(Tokens) tokens = are_keys ? sources.keys : sources.values;
  const int parts = are_keys ? SLICES * 2 : WIDTH / 8;
  const uint part = sources.loader % 8;
#pragma unroll
  for (uint first_row = 0; first_row < IMAGES * KEY_BLOCK; first_row += LOADERS / 8) {
    const uint row = first_row + sources.loader / 8, image = sources.first_image + (IMAGES > 1 ? row / KEY_BLOCK : 0);
    const uint token = first + (IMAGES > 1 ? row % KEY_BLOCK : row);
    const bool exists = (token < tokens.extents.x) & (IMAGES == 1 || image < tokens.extents.y);
    const ulong from = tokens.start + (ulong)(token * tokens.strides.x + image * tokens.strides.y) * 16;
    const uint place = to + (are_keys ? OWN(part_of_key)(row, part) : part_of_row(row, part));
#pragma unroll
    for (int box = 0; box * 8 < parts; ++box) {
      const bool is_wanted = (row < IMAGES * KEY_BLOCK) & (box * 8 + part < parts);
      if (!are_keys || box + 1 < KEY_BOXES) {
        copy_whole_part_if(is_wanted, place + box * KEY_BYTES, from + box * 128, exists);
      } else if (is_wanted) {
        copy_part(place + box * KEY_BYTES, from + box * 128, exists ? clamp(tokens.bytes - box * 128, 0, 16) : 0);
      }
    }
  }
}

INLINE uint OWN(entry_of)(const Pipeline* pipeline, uint block) {
  return ADDRESS_OF(pipeline->shared->ring) + block % 2 * ENTRY_BYTES;
}

INLINE void OWN(load_block)(const Pipeline* pipeline, OWN(Sources) sources, uint block) {
  const uint to = OWN(entry_of)(pipeline, block);
  OWN(load_tokens)(to, sources, block * KEY_BLOCK, true);
  OWN(load_tokens)(to + KEY_BOXES * KEY_BYTES, sources, block * KEY_BLOCK, false);
  END_BATCH();
}

// Rows past the end repeat the last one.
INLINE void OWN(load_queries)(const Pipeline* pipeline, __local const Layer* near, const OWN(Rows) * rows, const int pair, uint4* words) {
  __local const TensorMap* map = near->maps + QUERY_MAP;
  const uint lane = recomputed(lane_number()) % 4, query = rows->query;
  const int channel = pair * 32 + (IS_WHOLE(pair) ? lane : lane / 2) * 8;
  const ulong start = address_of(map, ((__local const AttentionTile*)pipeline->tile->own)->query_origin, channel, 2);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const int3 pixel = (int3)(min(query + row * 8, map->extents[1] - 1), min(rows->image, map->extents[2] - 1), 0);
    words[row] = load_part(start + (ulong)parts_to(map, pixel) * 16, pair + 1 < PAIRS_OF_SLICES ? 16 : bytes_from(map, channel, 2));
    if (!IS_WHOLE(pair) && lane % 2 == 1) words[row].lo = words[row].hi;
  }
}

// Where this lane keeps those that it does not hold.
INLINE __local uint4* OWN(kept_queries)(const Pipeline* pipeline, const int pair, const int row) {
  return pipeline->shared->ring + 2 * ENTRY_BYTES / 16 + ((pair - 1) * 2 + row) * (WORKERS / 2) + get_local_id(0);
}
typedef char OWN(QueriesMustFit)[ALL_LOAD || 2 * ENTRY_BYTES + (PAIRS_OF_SLICES - 1) * WORKERS * 16 <= RING_BYTES ? 1 : -1];

INLINE void OWN(score)(uint keys, const int pair, const uint4* queries, float scores[KEY_BLOCK / 2]) {
  const uint lane = lane_number(), part = pair % 2 * 4 + (IS_WHOLE(pair) ? lane % 4 : lane % 4 / 2);
  const uint first[4] = {queries[0].x, queries[1].x, queries[0].y, queries[1].y};
  const uint second[4] = {queries[0].z, queries[1].z, queries[0].w, queries[1].w};
#pragma unroll
  for (int key = 0; key < KEY_BLOCK; key += 8) {
    __local const uint4* from = POINTER_TO(keys + pair / 2 * KEY_BYTES + key * 128 + OWN(part_of_key)(lane / 4, part));
    const uint4 words = IS_WHOLE(pair) ? *from : ((__local const uint2*)from)[lane % 2].xyxy;
    multiply_halves(scores + key / 2, first, words.lo);
    if (IS_WHOLE(pair)) multiply_halves(scores + key / 2, second, words.hi);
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

// The part of the warps that do nothing else.
INLINE void OWN(load_all)(const Pipeline* pipeline, OWN(Sources) sources, uint first_block, uint end_block) {
#pragma unroll 1
  for (uint block = first_block; block < end_block; ++block) {
    OWN(load_block)(pipeline, sources, block);
    AWAIT_BATCHES_BUT(0);
    sync_workers();
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  __local const Layer* near = near_layer(pipeline, layer);
  DECLARE_POINTERS
  __local const AttentionTile* own = (__local const AttentionTile*)tile->own;
  OWN(Rows) rows = OWN(first_rows)(tile);
  const bool has_queries = uniform(rows.query - tile->results.first.x < near->maps[RESULT_MAP].box[1]);
  const uint own_keys = get_local_id(0) / (WORKERS / IMAGES) * (KEY_BLOCK * 128);
  begin_own_accesses(pipeline);
  if (ALL_LOAD) {
    OWN(load_block)(pipeline, OWN(sources_of)(pipeline, near), own->first_block);
  } else if (uniform(get_local_id(0) >= WORKERS / 2)) {
    OWN(load_all)(pipeline, OWN(sources_of)(pipeline, near), own->first_block, own->end_block);
    return;
  }
  float sums[WIDTH / 2] = {0};
  uint4 queries[PAIRS_OF_SLICES][2];
#pragma unroll
  for (int pair = 0; pair < PAIRS_OF_SLICES; ++pair) OWN(load_queries)(pipeline, near, &rows, pair, queries[pair]);
#pragma unroll
  for (int which = 0; which < PAIRS_OF_SLICES * 2; ++which) {
    if (!IS_HELD(which / 2)) *OWN(kept_queries)(pipeline, which / 2, which % 2) = queries[which / 2][which % 2];
  }

#pragma unroll 1
  for (uint block = own->first_block; block < own->end_block; ++block) {
    if (ALL_LOAD) AWAIT_BATCHES_BUT(0);
    sync_workers();
    if (ALL_LOAD && !HAS_ONE_BLOCK && block + 1 < own->end_block) OWN(load_block)(pipeline, OWN(sources_of)(pipeline, near), block + 1);
    if (!has_queries) continue;
    const uint keys = OWN(entry_of)(pipeline, block) + own_keys;
    float scores[KEY_BLOCK / 2] = {0};
    uint powers[KEY_BLOCK / 4];
#pragma unroll
    for (int pair = 0; pair < PAIRS_OF_SLICES; ++pair) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        if (!IS_HELD(pair)) queries[pair][row] = *OWN(kept_queries)(pipeline, pair, row);
      }
      OWN(score)(keys, pair, queries[pair], scores);
    }
    OWN(place_rows)(tile, recomputed(get_local_id(0)), &rows);
    const AttentionTile blocks = *own;
    const bool is_guess = OWN(find_exponents)(&rows, &blocks, block, scores, scores, ARGUMENTS);
    OWN(raise)(&rows, is_guess, scores, powers, sums);
    OWN(add_values)(keys + KEY_BOXES * KEY_BYTES, powers, sums);
  }
  OWN(place_rows)(tile, recomputed(get_local_id(0)), &rows);
  uint pairs[WIDTH / 4];
  OWN(normalize)(&rows, sums, pairs);
  OWN(store_rows)(tile, near->maps + RESULT_MAP, &rows, pairs);
}
