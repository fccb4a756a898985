// The workers' part of a product's tile: up to 128 pixels by WIDTH channels, 64 pixels for each group of four warps.
//
// A step multiplies 128 bytes of each pixel by the weights of one tap. A source entry serves one step, or, where it
// holds the tile with its halo, every tap: the tap then only moves the address from which the tensor cores read.
//
// The host defines WIDTH, SLICES (the 32-byte parts of a step that hold data), MULTIPLY, HAS_OTHER, IS_STAGED,
// PACK, and the epilogue OWN(finish), which also stores its results unless IS_STAGED.

INLINE void OWN(sum)(Pipeline* pipeline, __local const Tile* tile, float sums[WIDTH / 2]) {
  const uint steps = tile->steps, source_pages = pages_for(tile->source_bytes);
  const uint taps_across = tile->taps_across, taps_down = tile->taps_down;
  const uint group_bytes = tile->group_bytes, tap_row_bytes = tile->tap_row_bytes;
  const uint own_rows = get_local_id(0) / 128 * 8 * group_bytes;
  const bool speaks_for_warp = lane_number() == 0;

  Entry source;
  uint across = 0, down = 0;
  // The barriers that free the previous step's operands, once its products are done; 0 for none.
  uint used_source = 0, used_weights = 0;
  for (uint step = 0; step < steps; ++step) {
    const Entry weights = take_entry(&pipeline->weights, WIDTH / 64);
    if (across == 0 && down == 0) source = take_entry(&pipeline->sources, source_pages);
    const ulong left = matrix_at(source.data + own_rows + down * tap_row_bytes + across * 128, group_bytes);
    const ulong right = matrix_at(weights.data, 1024);
    begin_products();
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) MULTIPLY(sums, left + 2 * slice, right + 2 * slice);
    commit_products();

    await_earlier_products();
    if (speaks_for_warp && used_source != 0) arrive(used_source);
    if (speaks_for_warp && used_weights != 0) arrive(used_weights);
    if (++across == taps_across) {
      across = 0;
      if (++down == taps_down) down = 0;
    }
    used_source = across == 0 && down == 0 ? source.empty : 0;
    used_weights = weights.empty;
  }
  await_all_products();
  if (speaks_for_warp) {
    arrive(used_source);
    arrive(used_weights);
  }
}

// Finishes 64 columns in a result slot, over the other operand that the slot came with. A lane holds two neighbouring
// columns of every eight, in two rows that are eight apart.
INLINE void OWN(finish_block)(Pipeline* pipeline, const float sums[32], const uint3 pixels[2], uint first_pair,
                              PARAMETERS) {
  const uint lane = lane_number();
  const uint row = result_slot(pipeline) + (get_local_id(0) / 32 * 16 + lane % 16) * 128;
  __local const float2* vector = pipeline->shared->vectors[pipeline->results.slot];
#pragma unroll
  for (int group = 0; group < 8; group += 2) {
    const uint place = row + ((group + lane / 16) ^ lane % 8) * 16;
    uint pairs[4] = {0, 0, 0, 0};
    if (HAS_OTHER) load_matrices(place, pairs);
#pragma unroll
    for (int matrix = 0; matrix < 4; ++matrix) {
      const uint pair = (group + matrix / 2) * 4 + lane % 4;
      const int first = group * 4 + matrix * 2;
      const uint3 pixel = pixels[matrix % 2];
      pairs[matrix] = PACK(OWN(finish)((float2)(sums[first], sums[first + 1]), unpack_halves(pairs[matrix]), vector[pair],
                                       first_pair + pair, pixel.s0, pixel.s1, pixel.s2, ARGUMENTS));
    }
    if (IS_STAGED) store_matrices(place, pairs);
  }
  fence_engines_local();
}

INLINE void OWN(work)(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer, __global uint* status) {
  const uint rows = tile->result_bytes / 128;
  if (uniform(get_local_id(0) / 128 * 64 >= rows)) {
    skip_operands(pipeline, tile);
    for (int block = 0; block < WIDTH / 64; ++block) {
      await_stage(&pipeline->results, LOADED);
      pass_results_on(pipeline);
    }
    return;
  }

  float sums[WIDTH / 2];
#pragma unroll
  for (int which = 0; which < WIDTH / 2; ++which) {
    sums[which] = 0;
    PIN(sums[which]);
  }
  OWN(sum)(pipeline, tile, sums);
#pragma unroll
  for (int which = 0; which < WIDTH / 2; ++which) PIN(sums[which]);

  // Only an epilogue that reads or writes global memory by itself uses these. A row past the box gets no valid x.
  DECLARE_POINTERS
  uint3 pixels[2];
#pragma unroll
  for (int which = 0; which < 2; ++which) {
    const uint row = get_local_id(0) / 32 * 16 + lane_number() / 4 + which * 8;
    const uint line = row / tile->box_width;
    pixels[which] = (uint3)(row < rows ? tile->x + row % tile->box_width : INT_MAX, tile->image + line % tile->box_images,
                            tile->y + line / tile->box_images);
  }
#pragma unroll
  for (int block = 0; block < WIDTH / 64; ++block) {
    await_stage(&pipeline->results, LOADED);
    OWN(finish_block)(pipeline, sums + block * 32, pixels, tile->column / 2 + block * 32, ARGUMENTS);
    pass_results_on(pipeline);
  }
}
