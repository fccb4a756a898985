// The rest of a product's tile on `mma.sync`: its epilogue, and the order of its work.
// A lane has eight neighbouring columns of every eighth row. It works out for its warp where every 32nd row lies.

#define EXISTING_COLUMNS min((uint)WIDTH, near->columns - tile->results.first.channel)
#define LISTED_ROWS ((OWN_BLOCKS + 1) / 2)

// The x, image and y of a row of those that this warp finishes, and whether it lies inside the result.
INLINE bool OWN(find_row)(__local const Tile* tile, __local const Layer* near, uint box, uint own_row, int3* pixel) {
  __local const Place* first = &tile->results.first;
  const uint row = FIRST_ROW + OWN_BLOCK * 16 + own_row, width = tile->results.box_width;
  *pixel = (int3)(first->x + box * width, first->image, first->y) + pixel_of_row(row, width, product_of(tile)->box_images);
  return (row < product_of(tile)->rows) & all(as_uint3(*pixel) < vload3(0, near->ends));
}

// As `parts_to` gives them, or OUTSIDE.
INLINE void OWN(list_rows)(__local const Tile* tile, __local const Layer* near, uint box, const int map, uint distances[LISTED_ROWS]) {
#pragma unroll
  for (int which = 0; which < LISTED_ROWS; ++which) {
    int3 pixel;
    distances[which] = OWN(find_row)(tile, near, box, which * 32 + recomputed(lane_number()), &pixel) ? parts_to(near->maps + map, pixel) : OUTSIDE;
  }
}

INLINE uint OWN(distance_of)(const uint distances[LISTED_ROWS], const int row) {
  return from_lane(distances[row / 4], row % 4 * 8 + recomputed(get_local_id(0)) % 32 / 4);
}

INLINE void OWN(prefetch_other)(__local const Tile* tile, __local const Layer* near, uint box) {
  const ulong start = address_of(near->maps + OTHER_MAP, tile->results.other_origin, tile->results.first.channel + FIRST_COLUMN, RESULT_ELEMENT_BYTES);
  uint distances[LISTED_ROWS];
  OWN(list_rows)(tile, near, box, OTHER_MAP, distances);
#pragma unroll
  for (int which = 0; which < LISTED_ROWS; ++which) {
    if (distances[which] != OUTSIDE && tile->results.first.channel + FIRST_COLUMN < near->columns) prefetch_line(start + (ulong)distances[which] * 16);
  }
}

// It has no branch, so that several are under way together. A row outside the result reads the start of the first.
INLINE void OWN(load_other)(ulong start, const uint distances[LISTED_ROWS], const int row, uint words[4]) {
  const uint distance = OWN(distance_of)(distances, row);
  const ulong from = start + (ulong)(distance == OUTSIDE ? 0 : distance) * 16;
  vstore4(RESULT_ELEMENT_BYTES == 2 ? *(__global const uint4*)from : (*(__global const uint2*)from).xyxy, 0, words);
}

INLINE void OWN(finish_rows)(const Pipeline* pipeline, __global const Layer* layer, __local const Layer* near, uint box,
                             const SUMS() sums[ROW_BLOCKS][4][4], PARAMETERS) {
  __local const Tile* tile = pipeline->tile;
  const int pairs_in_word = 2 / RESULT_ELEMENT_BYTES;
  const uint column = recomputed(FIRST_COLUMN + lane_number() % 4 * 8), columns = near->columns;
  const int channel = tile->results.first.channel + column;
  uint words[OWN_BLOCKS * 2][4] = {{0}}, distances[LISTED_ROWS], to_others[LISTED_ROWS];
  const ulong others = address_of(near->maps + OTHER_MAP, tile->results.other_origin, channel < columns ? channel : 0, RESULT_ELEMENT_BYTES);
  if (HAS_OTHER) OWN(list_rows)(tile, near, box, OTHER_MAP, to_others);
#pragma unroll
  for (int row = 0; row < OWN_BLOCKS * 2; ++row) {
    if (HAS_OTHER) OWN(load_other)(others, to_others, row, words[row]);
  }
  OWN(list_rows)(tile, near, box, RESULT_MAP, distances);
  const ulong start = result_address(tile, layer, near, channel < columns ? channel : 0, RESULT_ELEMENT_BYTES);
  const float4 numbers = vload4(0, near->numbers);
  float2 vectors[4][2] = {{0}};
#pragma unroll
  for (int which = 0; which < VECTORS * 4; ++which) {
    vectors[which % 4][which / 4] = ((__local const float2*)pipeline->shared->vectors[which / 4])[column / 2 + which % 4];
  }

  uint peak = 0;
#pragma unroll
  for (int row = 0; row < OWN_BLOCKS * 2; ++row) {
    // Only an epilogue that reads or writes global memory by itself uses this.
    int3 pixel;
    if (!OWN(find_row)(tile, near, box, row * 8 + lane_number() / 4, &pixel)) pixel.x = near->ends[0];
    uint row_peak = 0;
#pragma unroll
    for (int word = 0; word < 4 / pairs_in_word; ++word) {
      float2 pairs[2];
#pragma unroll
      for (int which = 0; which < pairs_in_word; ++which) {
        const int pair = word * pairs_in_word + which;
        const SUMS()* own = sums[row / 2][pair] + row % 2 * 2;
        pairs[which] = OWN(finish)((SUMS(2))(own[0], own[1]), 0, UNPACK(words[row][word], which), vectors[pair], numbers, 0,
                                   channel / 2 + pair, pixel.x, pixel.y, pixel.z, product_of(tile)->batch, ARGUMENTS);
      }
      words[row][word] = PACK(pairs);
      if (CHECKS_HALVES) row_peak = peak_of_halves(row_peak, first_halves(words[row][word], COLUMNS_FROM(columns, channel / 2 + word)));
    }
    const uint distance = OWN(distance_of)(distances, row);
    const bool exists = (distance != OUTSIDE) & (channel < columns);
    peak = peak_of_halves(peak, exists ? row_peak : 0);
    if (IS_STAGED) store_if(exists, start + (ulong)distance * 16, vload4(0, words[row]), 8 * RESULT_ELEMENT_BYTES);
  }
  if (CHECKS_HALVES && has_infinite_half(peak)) set_status(status, STATUS_OVERFLOW);
}

// They arrive with the first box.
INLINE void OWN(load_vectors)(const Pipeline* pipeline, uint columns) {
  const uint which = get_local_id(0) / 32, column = lane_number() * 4;
  if (which >= VECTORS || column >= columns) return;
  copy_part(ADDRESS_OF(pipeline->shared->vectors[which] + lane_number()),
            pipeline->tile->vectors[which] + (pipeline->tile->results.first_column + column) * 4, 16);
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  __local const Layer* near = near_layer(pipeline, layer);
  OWN(Weights) weights = OWN(first_weights)(tile, EXISTING_COLUMNS);
  if (product_of(tile)->prefetches_weights) prefetch_weights(tile->weights, EXISTING_COLUMNS * product_of(tile)->stages * (STAGE_STEPS * SLICES * 32));
  OWN(load_vectors)(pipeline, EXISTING_COLUMNS);
  OWN(Source) source = OWN(first_source)(pipeline, near);
  begin_own_accesses(pipeline);
#pragma unroll 1
  for (uint entry = 0; entry < ENTRIES - ENTRIES_AT_ONCE; ++entry) OWN(load_entry)(pipeline, near, &source);

  // The ring runs ahead into the next box, unless it is needed for adding depths.
#pragma unroll 1
  for (uint box = 0;;) {
    SUMS() sums[ROW_BLOCKS][4][4] = {{{0}}};
    if (HAS_OTHER) OWN(prefetch_other)(tile, near, box);
    OWN(sum)(pipeline, near, &source, &weights, sums);
    OWN(add_depths)(pipeline, sums);
    DECLARE_POINTERS
    if (DEPTH_WARP < ROW_BLOCKS) OWN(finish_rows)(pipeline, layer, near, box, sums, ARGUMENTS);
    if (!JOINS_BOXES || ++box == tile->results.boxes) return;
    weights = OWN(first_weights)(tile, EXISTING_COLUMNS);
  }
}
