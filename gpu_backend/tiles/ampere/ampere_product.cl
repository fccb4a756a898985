// A product's tile on `mma.sync`: one box of pixels by WIDTH channels. A warp has ROW_BLOCKS of 16 rows by 32 columns.
//
// Only the source goes through local memory, in a ring of ENTRIES boxes of ENTRY_BYTES. Weights are packed so that each
// lane loads its own, a few slices before it needs them. Besides what product_layer.cpp defines for any architecture, the
// host defines HAS_TAPS, unless each chunk is one load, SOURCE_ELEMENT_BYTES, VECTORS and MULTIPLY.

#define COLUMN_WARPS (WIDTH / 32)
#define HELD_SLICES (ROW_BLOCKS == 4 && SLICES == 4 ? 2 : SLICES)
#define FIRST_ROW (get_local_id(0) / 32 / COLUMN_WARPS * (ROW_BLOCKS * 16))
#define FIRST_COLUMN (get_local_id(0) / 32 % COLUMN_WARPS * 32)

// What this worker copies of each row, in the first chunk.
typedef struct {
  ulong from;
  int bytes;  // From there to the end of the channels.
} OWN(Part);

INLINE void OWN(load_entry)(Pipeline* pipeline, __global const Layer* layer, uint entry, OWN(Part) part, Load* load) {
  __local const ProductTile* own = product_of(pipeline->tile);
  const int done = load->chunk * (SLICES * 32);
  if (load->chunk < own->chunks && get_local_id(0) % 8 < SLICES * 2) {
    load_source(ADDRESS_OF(pipeline->shared->ring) + entry * ENTRY_BYTES, pipeline->shared->source_rows[load->number % 2],
                part.from + done, clamp(part.bytes - done, 0, 16), ENTRY_BYTES / 128);
  }
  END_BATCH();
  if (HAS_TAPS) {
    advance_load(own, load);
    list_sources(pipeline->shared, own, layer->maps + SOURCE_MAP, load);
  } else {
    ++load->chunk;
  }
}

// A slice has two vectors for each lane.
INLINE void OWN(take_slice)(__global const uint4* slice, uint4 held[2]) {
  held[0] = slice[0];
  held[1] = slice[32];
}

// One step. `rows` are those that this lane names in the entry, and `ahead` counts the slices that are yet to be loaded.
INLINE void OWN(step)(uint entry, const uint rows[ROW_BLOCKS], uint tap, __global const uint4* next, uint ahead,
                      uint4 held[HELD_SLICES][2], SUMS() sums[ROW_BLOCKS][4][4]) {
#pragma unroll
  for (int slice = 0; slice < SLICES; ++slice) {
    const uint4 weights[2] = {held[slice % HELD_SLICES][0], held[slice % HELD_SLICES][1]};
#pragma unroll
    for (int block = 0; block < ROW_BLOCKS; ++block) {
      uint left[4];
      load_matrices(entry + (part_of_row(rows[block] + tap, lane_number() / 16) ^ slice * 32), left);
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        if (SOURCE_ELEMENT_BYTES == 4) left[word] = as_uint(round_to_tf32(as_float(left[word])));
      }
      MULTIPLY(sums[block][0], left, weights[0].lo);
      MULTIPLY(sums[block][1], left, weights[0].hi);
      MULTIPLY(sums[block][2], left, weights[1].lo);
      MULTIPLY(sums[block][3], left, weights[1].hi);
    }
    if (slice < ahead) OWN(take_slice)(next + slice * 64, held[slice % HELD_SLICES]);
  }
}

INLINE void OWN(sum)(Pipeline* pipeline, __global const Layer* layer, bool has_columns, SUMS() sums[ROW_BLOCKS][4][4]) {
  __local const ProductTile* own = product_of(pipeline->tile);
  const ulong weights = pipeline->tile->weights;
  const uint slices = own->stages * SLICES;
  // A warp past the last column multiplies the first one's weights.
  __global const uint4* next = (__global const uint4*)weights + (has_columns ? FIRST_COLUMN * 2 * slices : 0) + lane_number();
  uint4 held[HELD_SLICES][2];
#pragma unroll
  for (int slice = 0; slice < HELD_SLICES; ++slice, next += 64) OWN(take_slice)(next, held[slice]);
  if (own->prefetches_weights) prefetch_weights(weights, min((uint)WIDTH, layer->columns - pipeline->tile->results.first.channel) * slices * 32);
  __global const TensorMap* map = layer->maps + SOURCE_MAP;
  const int channel = own->source.channel + get_local_id(0) % 8 * (16 / SOURCE_ELEMENT_BYTES);
  const OWN(Part) part = {address_of(map, own->source.origin, channel, SOURCE_ELEMENT_BYTES),
                          ((int)map->extents[0] - channel) * SOURCE_ELEMENT_BYTES};
  Load load = first_load(pipeline->tile, map);
  list_sources(pipeline->shared, own, map, &load);
  if (get_local_id(0) < 128) {
    pipeline->shared->result_rows[get_local_id(0)] = pixel_of_row(get_local_id(0), pipeline->tile->results.box_width, own->box_images);
  }
  uint rows[ROW_BLOCKS];
#pragma unroll
  for (int block = 0; block < ROW_BLOCKS; ++block) {
    const uint row = FIRST_ROW + block * 16 + lane_number() % 16;
    rows[block] = !HAS_HALO ? row : row < own->rows ? row / 8 * (own->group_bytes / 128) + row % 8 : 0;
  }
  begin_own_accesses(pipeline);

#pragma unroll 1
  for (uint entry = 0; entry < ENTRIES - 1; ++entry) {
    if (HAS_TAPS && entry > 0) sync_workers();
    OWN(load_entry)(pipeline, layer, entry, part, &load);
  }
  uint entry = ENTRIES - 1, across = 0, down = 0;
#pragma unroll 1
  for (uint left = slices; left > 0; left -= SLICES, next += SLICES * 64) {
    if ((across | down) == 0) {
      AWAIT_BATCHES_BUT(ENTRIES - 2);
      sync_workers();
      OWN(load_entry)(pipeline, layer, entry, part, &load);
      entry = entry + 1 == ENTRIES ? 0 : entry + 1;
    }
    const uint tap = HAS_HALO ? down * (own->row_bytes / 128) + across * (TAP_BYTES / 128) : 0;
    OWN(step)(ADDRESS_OF(pipeline->shared->ring) + entry * ENTRY_BYTES, rows, tap, next, left - HELD_SLICES, held, sums);
    if (!HAS_HALO) continue;
    across = across + 1 == own->steps_across ? 0 : across + 1;
    down = across != 0 ? down : down + 1 == own->steps_down ? 0 : down + 1;
  }
}

// The x, image and y of a row of this lane's sums, and whether it lies inside the result.
INLINE bool OWN(find_row)(const Pipeline* pipeline, __global const Layer* layer, int which, int3* pixel) {
  __local const Place* first = &pipeline->tile->results.first;
  const uint row = FIRST_ROW + which * 8 + lane_number() / 4;
  *pixel = (int3)(first->x, first->image, first->y) + convert_int3(pipeline->shared->result_rows[row].xyz);
  return row < product_of(pipeline->tile)->rows && all(as_uint3(*pixel) < vload3(0, layer->ends));
}

// A lane has eight neighbouring columns of each of its rows.
INLINE void OWN(finish_rows)(const Pipeline* pipeline, __global const Layer* layer, int channel,
                             const SUMS() sums[ROW_BLOCKS][4][4], PARAMETERS) {
  __local const Tile* tile = pipeline->tile;
  const int pairs_in_word = 2 / RESULT_ELEMENT_BYTES;
  const float4 numbers = vload4(0, layer->numbers);
  float2 vectors[4][2] = {{0}};
#pragma unroll
  for (int which = 0; which < VECTORS * 4; ++which) {
    const uint column = tile->results.first_column + channel - tile->results.first.channel;
    vectors[which % 4][which / 4] = ((__global const float2*)tile->vectors[which / 4])[column / 2 + which % 4];
  }
  uint words[ROW_BLOCKS * 2][4] = {{0}};
#pragma unroll
  for (int row = 0; row < ROW_BLOCKS * 2; ++row) {
    int3 pixel;
    if (!HAS_OTHER || !OWN(find_row)(pipeline, layer, row, &pixel)) continue;
    const ulong from = address_of(layer->maps + OTHER_MAP, tile->results.other_origin, channel, RESULT_ELEMENT_BYTES) +
                       distance_to(layer->maps + OTHER_MAP, pixel);
    vstore4(pairs_in_word == 1 ? *(__global const uint4*)from : (*(__global const uint2*)from).xyxy, 0, words[row]);
  }

  const ulong start = result_address(tile, layer, channel, RESULT_ELEMENT_BYTES);
  const ulong3 strides = vload3(0, layer->maps[RESULT_MAP].strides);
  uint peak = 0;
#pragma unroll
  for (int row = 0; row < ROW_BLOCKS * 2; ++row) {
    int3 pixel;
    if (!OWN(find_row)(pipeline, layer, row, &pixel)) continue;
#pragma unroll
    for (int word = 0; word < 4 / pairs_in_word; ++word) {
      float2 pairs[2];
#pragma unroll
      for (int which = 0; which < pairs_in_word; ++which) {
        const int pair = word * pairs_in_word + which;
        const SUMS()* own = sums[row / 2][pair] + row % 2 * 2;
        pairs[which] = OWN(finish)((SUMS(2))(own[0], own[1]), UNPACK(words[row][word], which), vectors[pair], numbers, 0,
                                   channel / 2 + pair, pixel.x, pixel.y, pixel.z, product_of(tile)->batch, ARGUMENTS);
      }
      words[row][word] = PACK(pairs);
      if (CHECKS_HALVES) peak = peak_of_halves(peak, first_halves(words[row][word], COLUMNS_FROM(layer->columns, channel / 2 + word)));
    }
    const ulong to = start + (uint)pixel.x * strides.x + (uint)pixel.y * strides.y + (uint)pixel.z * strides.z;
    if (IS_STAGED && pairs_in_word == 1) *(__global uint4*)to = vload4(0, words[row]);
    if (IS_STAGED && pairs_in_word == 2) *(__global uint2*)to = vload2(0, words[row]);
  }
  if (CHECKS_HALVES && has_infinite_half(peak)) atomic_or(status, STATUS_OVERFLOW);
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  SUMS() sums[ROW_BLOCKS][4][4] = {{{0}}};
  OWN(sum)(pipeline, layer, tile->results.first.channel + FIRST_COLUMN < layer->columns, sums);
  DECLARE_POINTERS
  const int channel = tile->results.first.channel + FIRST_COLUMN + lane_number() % 4 * 8;
  if (channel < layer->columns) OWN(finish_rows)(pipeline, layer, channel, sums, ARGUMENTS);
}
