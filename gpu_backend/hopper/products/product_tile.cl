// The workers' part of a product's tile: one or more boxes side by side, each up to 128 pixels by WIDTH channels, with
// 64 pixels for each group of four warps.
//
// A step multiplies 128 bytes of each pixel by the weights of one tap. A stage is the STAGE_ACROSS x STAGE_DOWN steps
// that share an entry of weights: narrow steps are too short to pay for a barrier each. A source entry holds the box
// with its halo, so that a tap only moves the address from which the tensor cores read; or else one box for each step.
//
// The host also defines HAS_HALO, ENTRY_PAGES (of a source entry), SLICES (the 32-byte parts of a step that hold data),
// STEP_BYTES (of weights), MULTIPLY, SUMS, a result slot's SLOT_COLUMNS and SLOT_ROW_BYTES, HAS_OTHER, UNPACK, IS_STAGED,
// PACK, and the epilogue OWN(finish), which stores its results itself unless IS_STAGED.

#define STAGE_STEPS (STAGE_ACROSS * STAGE_DOWN)
// After so many instructions of a stage, enough work is under way to wait for the stage before and free its operands.
#define LEADING_INSTRUCTIONS (WIDTH > 128 ? 1 : WIDTH > 64 && SLICES > 1 ? 2 : SLICES)

// A group without rows lets the operands go by, and does not multiply.
INLINE void OWN(sum)(Pipeline* pipeline, const Stages* stages, const bool multiplies, bool frees_weights,
                     SUMS() sums[WIDTH / 2]) {
  const uint weight_pages = pages_for(STAGE_STEPS * STEP_BYTES);
  Entry weights = next_entry(&pipeline->weights, weight_pages);
  Entry source = next_entry(&pipeline->sources, ENTRY_PAGES);
  uint left = matrix_at(source.data + stages->own_rows), right = matrix_at(weights.data);
  uint across = 0, down = 0;
  uint used_source = 0, used_weights = 0;  // The barriers that free the previous stage's operands; 0 for none.
#pragma unroll 1
  for (uint remaining = stages->count; remaining > 0; --remaining) {
    await_both(weights.full, weights.parity, source.full, source.parity);
    if (multiplies) begin_products();
#pragma unroll
    for (int instruction = 0; instruction < STAGE_STEPS * SLICES; ++instruction) {
      const int step = instruction / SLICES, slice = instruction % SLICES;
      const uint tap = step / STAGE_ACROSS * (stages->row_bytes / 16) + step % STAGE_ACROSS * 8;
      if (multiplies) MULTIPLY(sums, slice, left + tap, stages->group_bytes, right + step * (STEP_BYTES / 16));
      if (instruction + 1 != LEADING_INSTRUCTIONS) continue;
      if (multiplies) await_earlier_products();
      free_operands(used_source, used_weights);
    }
    if (multiplies) commit_products();

    // Finding the next stage has no branch and waits for nothing, so it runs between the instructions above.
    across = across + STAGE_ACROSS == stages->steps_across ? 0 : across + STAGE_ACROSS;
    down = across != 0 ? down : down + STAGE_DOWN == stages->steps_down ? 0 : down + STAGE_DOWN;
    if (!HAS_HALO) across = down = 0;
    const bool ends_source = (across | down) == 0;
    used_source = ends_source ? source.empty : 0;
    used_weights = frees_weights ? weights.empty : 0;
    step_if(remaining > 1, &pipeline->weights, weight_pages, &weights);
    step_if((remaining > 1) & ends_source, &pipeline->sources, ENTRY_PAGES, &source);
    left = matrix_at(source.data + stages->own_rows + down * stages->row_bytes + across * 128);
    right = matrix_at(weights.data);
  }
  if (multiplies) await_all_products();
  free_operands(used_source, used_weights);
}

// Finishes the columns of a result slot, over the other operand that the slot came with. A lane holds one word of every
// 16 bytes, in two rows that are eight apart. A word is one pair of columns, or two.
INLINE void OWN(finish_block)(Pipeline* pipeline, const SUMS() sums[SLOT_COLUMNS / 2], const uint3 pixels[2], uint first_pair,
                              float4 numbers, PARAMETERS) {
  const int pairs_in_word = 2 * SLOT_COLUMNS / SLOT_ROW_BYTES;
  __local const float2* vector = pipeline->shared->vectors[pipeline->results.slot];
  uint words[16] = {0};
  if (HAS_OTHER) load_block(pipeline, SLOT_ROW_BYTES, words);
#pragma unroll
  for (int word = 0; word < SLOT_ROW_BYTES / 8; ++word) {
    const uint3 pixel = pixels[word % 2];
    float2 pairs[2];
#pragma unroll
    for (int which = 0; which < pairs_in_word; ++which) {
      const uint pair = (word / 2 * 4 + lane_number() % 4) * pairs_in_word + which;
      const SUMS()* own = sums + (word / 2 * pairs_in_word + which) * 4 + word % 2 * 2;
      const float2 vectors[2] = {vector[pair], vector[SLOT_COLUMNS / 2 + pair]};
      pairs[which] = OWN(finish)((SUMS(2))(own[0], own[1]), UNPACK(words[word], which), vectors, numbers,
                                 first_pair + pair, pixel.s0, pixel.s1, pixel.s2, ARGUMENTS);
    }
    words[word] = PACK(pairs);
  }
  if (IS_STAGED) store_block(pipeline, SLOT_ROW_BYTES, words);
}

INLINE void OWN(work_on_boxes)(Pipeline* pipeline, __local const Tile* tile, const bool multiplies, float4 numbers,
                               PARAMETERS) {
  const Stages stages = stages_of(tile);
  const uint boxes = uniform(tile->boxes);
  const bool keeps_weights = uniform(tile->keeps_weights);
  const PageRing first_weights = pipeline->weights;
  for (uint box = 0; box < boxes; ++box) {
    SUMS() sums[WIDTH / 2];
    if (multiplies) {
      CLEAR_SUMS(sums, WIDTH / 2);
    }
    if (keeps_weights) pipeline->weights = first_weights;
    OWN(sum)(pipeline, &stages, multiplies, !keeps_weights || box + 1 == boxes, sums);
    if (multiplies) PIN_SUMS(sums, WIDTH / 2);

    // Only an epilogue that reads or writes global memory by itself uses these.
    const uint3 pixels[2] = {own_pixel(tile, box, 0), own_pixel(tile, box, 8)};
#pragma unroll
    for (int block = 0; block < WIDTH / SLOT_COLUMNS; ++block) {
      const int first_pair = block * SLOT_COLUMNS / 2;
      await_stage(&pipeline->results, LOADED);
      if (multiplies) OWN(finish_block)(pipeline, sums + first_pair, pixels, tile->column / 2 + first_pair, numbers, ARGUMENTS);
      pass_results_on(pipeline);
    }
  }
}

INLINE void OWN(work)(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer, __global uint* status) {
  DECLARE_POINTERS
  if (has_rows(tile)) {
    OWN(work_on_boxes)(pipeline, tile, true, layer->numbers, ARGUMENTS);
  } else {
    OWN(work_on_boxes)(pipeline, tile, false, 0, ARGUMENTS);
  }
}
