// How the workers sum and finish a product's tile: one or more boxes side by side, each up to 128 pixels by WIDTH channels, with
// 64 pixels for each group of four warps. Unless SECOND_HALF_BYTES is 0, both of those halves have the same pixels, and the
// second has the next WIDTH channels, whose weights lie so much further on.
//
// A step multiplies 128 bytes of each pixel by the weights of one tap. A stage is the STAGE_ACROSS x STAGE_DOWN steps
// that share an entry of weights: narrow steps are too short to pay for a barrier each. A source entry holds the box
// with its halo, so that a tap only moves the address from which the tensor cores read; or else one box for each step.
//
// Besides what product_layer.cpp defines for any architecture, the host defines ENTRY_PAGES (of sources), STEP_BYTES and
// SLICE_BYTES (of weights), SUMS_IN_SLICE, MULTIPLY, SLOT_COLUMNS, and MATRICES: with 2, the sums of a twin product
// follow those of the first. Unless PARTNER_COLUMNS is 0, the epilogue's twins lie so far away in the same head.
// With ZEROES_OUTSIDE, the pixels outside the result become zeros.

#define SLOT_ROW_BYTES (SLOT_COLUMNS * RESULT_ELEMENT_BYTES)
#define PAIRS_IN_WORD (2 / RESULT_ELEMENT_BYTES)
#define SPLITS_COLUMNS (SECOND_HALF_BYTES != 0)
#define LANE_SUMS (WIDTH * MATRICES / 2)
#define STAGE_STEPS (STAGE_ACROSS * STAGE_DOWN)
// After so many instructions of a stage, enough work is under way to wait for the stage before and free its operands.
#define LEADING_INSTRUCTIONS (LANE_SUMS > 64 ? 1 : LANE_SUMS > 32 && SLICES > 1 ? 2 : SLICES)
// Narrow instructions would run out while a warp tests the next stage's barriers, so it does that before its last one.
#define LOOKS_AHEAD (LANE_SUMS <= 32)

INLINE void OWN(sum)(Pipeline* pipeline, const Stages* stages, bool frees_weights, SUMS() sums[LANE_SUMS], float2 moments[2]) {
  const uint weight_pages = pages_for(STAGE_STEPS * STEP_BYTES);
  // These run a stage ahead of the pipeline's.
  PageRing weight_ring = pipeline->weights, source_ring = pipeline->sources;
  Entry weights = next_entry(&weight_ring, weight_pages), source = next_entry(&source_ring, ENTRY_PAGES);
  uint next_left = matrix_at(source.data + stages->own_rows);
  uint across = 0, down = 0, remaining = stages->count;
  uint used_source = 0, used_weights = 0;  // The barriers that free the previous stage's operands; 0 for none.
  bool has_arrived = false;
#pragma unroll 1
  do {
    const uint left = next_left, right = matrix_at(weights.data + stages->own_columns);
    const uint source_barrier = source.empty, weights_barrier = weights.empty;
    if (!LOOKS_AHEAD || is_true_in_warp(!has_arrived)) await_both(weights.full, weights.parity, source.full, source.parity);

    // Finding the next stage has no branch and waits for nothing, so it runs between the instructions below.
    across = across + STAGE_ACROSS == stages->steps_across ? 0 : across + STAGE_ACROSS;
    down = across != 0 ? down : down + STAGE_DOWN == stages->steps_down ? 0 : down + STAGE_DOWN;
    if (!HAS_HALO) across = down = 0;
    const bool ends_source = (across | down) == 0;
    pipeline->weights = weight_ring;
    pipeline->sources = source_ring;
    weights = next_entry(&weight_ring, weight_pages);
    step_if(ends_source, &source_ring, ENTRY_PAGES, &source);
    next_left = recomputed(matrix_at(source.data + stages->own_rows + down * stages->row_bytes + across * TAP_BYTES));

    begin_products();
#pragma unroll
    for (int instruction = 0; instruction < STAGE_STEPS * SLICES; ++instruction) {
      const int step = instruction / SLICES, slice = instruction % SLICES;
      const uint tap = step / STAGE_ACROSS * (stages->row_bytes / 16) + step % STAGE_ACROSS * (TAP_BYTES / 16);
      if (LOOKS_AHEAD && instruction + 1 == STAGE_STEPS * SLICES)
        has_arrived = is_complete(weights.full, weights.parity) & is_complete(source.full, source.parity);
      MULTIPLY(sums + slice * SUMS_IN_SLICE, left + tap + slice * 2, stages->group_bytes,
               right + (step * STEP_BYTES + slice * SLICE_BYTES) / 16, true);
      if (HAS_MOMENTS && !KEPT_ROUNDS) add_slice_to_moments((left + tap) * 16, slice, moments);
      if (instruction + 1 != LEADING_INSTRUCTIONS) continue;
      commit_products();
      await_all_but_last_products();
      free_operands(used_source, used_weights);
    }
    commit_products();
    used_source = ends_source ? source_barrier : 0;
    used_weights = frees_weights ? weights_barrier : 0;
  } while (--remaining > 0);
  await_all_products();
  free_operands(used_source, used_weights);
}

// A lane holds one word of every 16 bytes of results, in two rows that are eight apart. A word is one pair of columns, or
// two. `sums` are those of a run of columns, and `vector` and `other` come from its result slot, unless there are `factors`.
INLINE uint OWN(finish_word)(const SUMS() * sums, const int to_twins, const int word, __local const float2* vector, uint other,
                             uint2 factors, uint first_pair, OwnRows* own_rows, PARAMETERS) {
  const int row = word % 2;
  const uint4 pixel = own_rows->pixels[row];
  const uint first = (word / 2 * 4 + lane_number() % 4) * PAIRS_IN_WORD;
  float2 pairs[2];
#pragma unroll
  for (int which = 0; which < PAIRS_IN_WORD; ++which) {
    const SUMS()* own = sums + (word / 2 * PAIRS_IN_WORD + which) * 4 + word % 2 * 2;
    const float2 vectors[2] = {PARTNER_COLUMNS ? unpack_halves(factors.s0) : vector[first + which],
                               PARTNER_COLUMNS ? unpack_halves(factors.s1) : vector[SLOT_COLUMNS / 2 + first + which]};
    pairs[which] = OWN(finish)((SUMS(2))(own[0], own[1]), (SUMS(2))(own[to_twins], own[to_twins + 1]), UNPACK(other, which),
                               vectors, own_rows->numbers, own_rows->moments[row], first_pair + first + which, pixel.s0,
                               pixel.s1, pixel.s2, pixel.s3, ARGUMENTS);
  }
  const uint result = ZEROES_OUTSIDE && !own_rows->is_inside[row] ? 0 : PACK(pairs);
  if (MOMENT_COLUMNS) add_to_moments(own_rows->result_moments + row, pairs[0]);
  if (CHECKS_HALVES) {
    const uint inside = first_halves(result, COLUMNS_FROM(own_rows->columns, first_pair + first));
    own_rows->peaks[row] = peak_of_halves(own_rows->peaks[row], inside);
  }
  return result;
}

// Finishes the first `columns` of a result slot, over the other operand that the slot came with.
INLINE void OWN(finish_block)(Pipeline* pipeline, const SUMS() * sums, const int columns, uint first_pair, OwnRows* own_rows,
                              PARAMETERS) {
  __local const float2* vector = pipeline->shared->vectors[pipeline->results.slot];
  uint words[16] = {0};
  if (HAS_OTHER) load_block(pipeline, own_rows->first_row, SLOT_ROW_BYTES, words);
#pragma unroll
  for (int word = 0; word < columns / 4 / PAIRS_IN_WORD; ++word)
    words[word] = OWN(finish_word)(sums, (MATRICES - 1) * WIDTH / 2, word, vector, words[word], 0, first_pair, own_rows, ARGUMENTS);
  if (IS_STAGED) store_block(pipeline, own_rows->first_row, SLOT_ROW_BYTES, columns * RESULT_ELEMENT_BYTES, words);
}

// Waits for the next slot, and finishes in it the columns from `column` on of a tile of this `width`.
INLINE void OWN(finish_slot)(Pipeline* pipeline, const SUMS() * sums, const int column, const int width, uint first_column,
                             OwnRows* own_rows, PARAMETERS) {
  await_stage(&pipeline->results, LOADED);
  const uint first_pair = (first_column + column) / 2;
  if (column + SLOT_COLUMNS <= width) {
    OWN(finish_block)(pipeline, sums + column / 2, SLOT_COLUMNS, first_pair, own_rows, ARGUMENTS);
  } else if (width % SLOT_COLUMNS != 0) {
    OWN(finish_block)(pipeline, sums + column / 2, width % SLOT_COLUMNS, first_pair, own_rows, ARGUMENTS);
  }
}
