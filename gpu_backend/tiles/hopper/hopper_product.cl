// The workers' part of a product's tile, after hopper_sums.cl.
//
// Unless TAIL_WIDTH is 0, the host defines OWN(prepare), PACK_LEFT and MULTIPLY_TAIL, and the epilogue is that of the
// tail. Unless PARTNER_COLUMNS is 0, READS_EARLIER_LAYERS says whether the epilogue's factors may have to be waited for.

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
    OWN(finish_slot)(pipeline, sums, column, width, first_column, own_rows, ARGUMENTS);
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
  for (uint column = 0, end = agreed(own_rows->columns); column < end; column += TAIL_WIDTH) {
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
  const bool keeps_weights = agreed(product_of(tile)->keeps_weights);
  const OwnRows own_rows = {.first_row = first_row, .rows = layer->ends[0], .columns = layer->columns, .numbers = vload4(0, layer->numbers)};
  const uint boxes = agreed(tile->results.boxes);
  const PageRing first_weights = pipeline->weights;
  uint box = 0;
  do {
    if (keeps_weights) pipeline->weights = first_weights;
    OWN(work_on_box)(pipeline, tile, layer, &stages, box, !keeps_weights || box + 1 == boxes, own_rows, ARGUMENTS);
  } while (++box < boxes);
}
