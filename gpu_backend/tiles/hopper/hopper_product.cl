// The workers' part of a product's tile: one or more boxes side by side, each up to 128 pixels by WIDTH channels, with
// 64 pixels for each group of four warps. Unless SECOND_HALF_BYTES is 0, both of those halves have the same pixels, and the
// second has the next WIDTH channels, whose weights lie so much further on.
//
// A step multiplies 128 bytes of each pixel by the weights of one tap. A stage is the STAGE_ACROSS x STAGE_DOWN steps
// that share an entry of weights: narrow steps are too short to pay for a barrier each. A source entry holds the box
// with its halo, so that a tap only moves the address from which the tensor cores read; or else one box for each step.
//
// Besides what product_layer.cpp defines for any architecture, the host defines ENTRY_PAGES (of sources), STEP_BYTES and
// SLICE_BYTES (of weights), SUMS_IN_SLICE, MULTIPLY, SLOT_COLUMNS, and MATRICES: with 2, the sums of a twin product
// follow those of the first. Unless TAIL_WIDTH is 0, it defines OWN(prepare), PACK_LEFT and MULTIPLY_TAIL, and the
// epilogue is that of the tail. Unless PARTNER_COLUMNS is 0, the epilogue's twins lie so far away in the same head, and
// READS_EARLIER_LAYERS says whether its factors may have to be waited for.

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
  const uint result = PACK(pairs);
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

#if PARTNER_COLUMNS
#define HEAD_WORDS (PARTNER_COLUMNS / 2)

INLINE void OWN(fetch_head)(__local const Tile* tile, uint box, const OwnRows* own_rows, uint2 factors[HEAD_WORDS], PARAMETERS) {
  const uint4 pixels[2] = {pixel_of(tile, box, own_row(own_rows, 0)), pixel_of(tile, box, own_row(own_rows, 1))};
#pragma unroll
  for (int word = 0; word < HEAD_WORDS; ++word) {
    const uint4 pixel = pixels[word % 2];
    factors[word] = OWN(fetch_factors)(word / 2 * 4 + lane_number() % 4, pixel.s0, pixel.s1, pixel.s2, pixel.s3, ARGUMENTS);
  }
}

// All heads are finished side by side, which frees the registers of their sums and factors soonest.
INLINE void OWN(finish_heads)(Pipeline* pipeline, const SUMS() * sums, const uint2 factors[HEAD_WORDS], uint first_column,
                              OwnRows* own_rows, PARAMETERS) {
  // The compiler needs to know that the tile starts with a head.
  const uint first_pair = first_column / (2 * PARTNER_COLUMNS) * PARTNER_COLUMNS;
  uint words[WIDTH / 4];
#pragma unroll
  for (int word = 0; word < HEAD_WORDS / 2; ++word) {
#pragma unroll
    for (int column = 0; column < WIDTH; column += PARTNER_COLUMNS) {
      const int to_twins = (column / PARTNER_COLUMNS % 2 == 0 ? PARTNER_COLUMNS : -PARTNER_COLUMNS) / 2;
      words[column / 4 + word] = OWN(finish_word)(sums + column / 2, to_twins, word, 0, 0, factors[(column / 4 + word) % HEAD_WORDS],
                                                  first_pair + column / 2, own_rows, ARGUMENTS);
    }
  }
#pragma unroll
  for (int column = 0; column < WIDTH; column += SLOT_COLUMNS) {
    await_stage(&pipeline->results, LOADED);
    const int columns = column + SLOT_COLUMNS <= WIDTH ? SLOT_COLUMNS : WIDTH % SLOT_COLUMNS;
    store_block(pipeline, own_rows->first_row, SLOT_ROW_BYTES, columns * 2, words + column / 4);
    pass_results_on(pipeline);
  }
}
#endif

INLINE void OWN(finish_slots)(Pipeline* pipeline, const SUMS() * sums, const int width, uint first_column, OwnRows* own_rows,
                              PARAMETERS) {
#pragma unroll
  for (int column = 0; column < width; column += SLOT_COLUMNS) {
    await_stage(&pipeline->results, LOADED);
    const uint first_pair = (first_column + column) / 2;
    if (column + SLOT_COLUMNS <= width) {
      OWN(finish_block)(pipeline, sums + column / 2, SLOT_COLUMNS, first_pair, own_rows, ARGUMENTS);
    } else if (width % SLOT_COLUMNS != 0) {
      OWN(finish_block)(pipeline, sums + column / 2, width % SLOT_COLUMNS, first_pair, own_rows, ARGUMENTS);
    }
#if MOMENT_COLUMNS
    // The last slot reports these stores too.
    if (column + SLOT_COLUMNS >= width) keep_moments(out, own_rows, first_column, WIDTH, MOMENT_COLUMNS);
#endif
    pass_results_on(pipeline);
  }
}

#if TAIL_WIDTH
#define LEFT_WORDS (WIDTH * RESULT_ELEMENT_BYTES / 8)

// The first product's results are packed as if to be stored, and so lie just as the tensor cores take a left operand.
INLINE void OWN(work_on_tail)(Pipeline* pipeline, const SUMS() first[WIDTH / 2], OwnRows* own_rows, PARAMETERS) {
  uint left[LEFT_WORDS];
#pragma unroll
  for (int word = 0; word < LEFT_WORDS; ++word) {
    float2 pairs[2];
#pragma unroll
    for (int which = 0; which < PAIRS_IN_WORD; ++which) {
      const SUMS()* own = first + (word / 2 * PAIRS_IN_WORD + which) * 4 + word % 2 * 2;
      pairs[which] = OWN(prepare)((SUMS(2))(own[0], own[1]), (word / 2 * 4 + lane_number() % 4) * PAIRS_IN_WORD + which, ARGUMENTS);
    }
    left[word] = PACK_LEFT(pairs);
    if (PAIRS_IN_WORD == 1) own_rows->peaks[word % 2] = peak_of_halves(own_rows->peaks[word % 2], left[word]);
  }
  PIN_WORDS(left, LEFT_WORDS);
#pragma unroll 1
  for (uint column = 0, end = uniform(own_rows->columns); column < end; column += TAIL_WIDTH) {
    SUMS() sums[TAIL_WIDTH / 2];
    PIN_SUMS(sums, TAIL_WIDTH / 2);
    const Entry weights = take_entry(&pipeline->weights, pages_for(TAIL_WIDTH * WIDTH * RESULT_ELEMENT_BYTES));
    begin_products();
#pragma unroll
    for (int slice = 0; slice < LEFT_WORDS / 4; ++slice) {
      MULTIPLY_TAIL(sums, left + slice * 4, 0, matrix_at(weights.data) + slice * TAIL_WIDTH * 2, slice > 0);
    }
    commit_products();
    await_all_products();
    PIN_SUMS(sums, TAIL_WIDTH / 2);
    free_operands(0, weights.empty);
    OWN(finish_slots)(pipeline, sums, TAIL_WIDTH, column, own_rows, ARGUMENTS);
  }
}
#endif

// `own_rows` comes with what all of the layer's tiles share.
INLINE void OWN(work_on_box)(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer, const Stages* stages,
                             uint box, bool frees_weights, OwnRows own_rows, PARAMETERS) {
  SUMS() sums[LANE_SUMS];
  CLEAR_SUMS(sums, LANE_SUMS);
  // What is fetched here arrives while the tensor cores work. In the epilogue, the assembler would put off each load until
  // just before its use.
#if PARTNER_COLUMNS
  uint2 factors[HEAD_WORDS];
  if (READS_EARLIER_LAYERS) begin_own_accesses(pipeline);
  OWN(fetch_head)(tile, box, &own_rows, factors, ARGUMENTS);
#endif
#if KEPT_ROUNDS
  float2 shares[2][KEPT_ROUNDS];
  const uint parts = own_rows.numbers.s2;
  begin_own_accesses(pipeline);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    // All pixels lie along x.
    const uint x = min(tile->results.first.x + box * tile->results.box_width + own_row(&own_rows, row), own_rows.rows - 1);
    fetch_parts(moments_behind(KEPT_ROWS, own_rows.rows, (uint)own_rows.numbers.s0) + x * parts, parts, KEPT_ROUNDS, shares[row]);
  }
#endif
  OWN(sum)(pipeline, stages, frees_weights, sums, own_rows.moments);
  PIN_SUMS(sums, LANE_SUMS);

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    // Only an epilogue that reads or writes global memory by itself uses these.
    own_rows.pixels[row] = pixel_of(tile, box, own_row(&own_rows, row));
#if KEPT_ROUNDS
    own_rows.moments[row] = sum_of_parts(parts, KEPT_ROUNDS, shares[row]);
#endif
    if (HAS_MOMENTS) own_rows.moments[row] = total_of_row(own_rows.moments[row]);
    if (CENTRES_ROWS && is_far_off_centre(own_rows.moments[row], own_rows.numbers.s0)) own_rows.peaks[row] = INFINITE_HALF;
  }
#if TAIL_WIDTH
  OWN(work_on_tail)(pipeline, sums, &own_rows, ARGUMENTS);
#else
  const uint part = SPLITS_COLUMNS ? own_half() : 0;
  if (SPLITS_COLUMNS) pass_slots_on(pipeline, part * (WIDTH / SLOT_COLUMNS));
  const uint first_column = tile->results.first.channel + part * WIDTH;
#if PARTNER_COLUMNS
  OWN(finish_heads)(pipeline, sums, factors, first_column, &own_rows, ARGUMENTS);
#else
  OWN(finish_slots)(pipeline, sums, WIDTH, first_column, &own_rows, ARGUMENTS);
#endif
  if (SPLITS_COLUMNS) pass_slots_on(pipeline, (1 - part) * (WIDTH / SLOT_COLUMNS));
#endif
  if (CHECKS_HALVES || CENTRES_ROWS || TAIL_WIDTH) report_overflows(tile, layer, box, &own_rows, status);
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const uint first_row = first_row_of_warp(SPLITS_COLUMNS);
  const Stages stages = stages_of(product_of(tile), first_row, SPLITS_COLUMNS ? own_half() * SECOND_HALF_BYTES : 0);
  const bool keeps_weights = uniform(product_of(tile)->keeps_weights);
  const OwnRows own_rows = {.first_row = first_row, .rows = layer->ends[0], .columns = layer->columns, .numbers = vload4(0, layer->numbers)};
  const uint boxes = uniform(tile->results.boxes);
  const PageRing first_weights = pipeline->weights;
  uint box = 0;
  do {
    if (keeps_weights) pipeline->weights = first_weights;
    OWN(work_on_box)(pipeline, tile, layer, &stages, box, !keeps_weights || box + 1 == boxes, own_rows, ARGUMENTS);
  } while (++box < boxes);
}
