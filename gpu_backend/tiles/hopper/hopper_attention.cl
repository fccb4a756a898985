// The workers' part of an attention tile on Hopper, with 64 queries for each half of them. Scores never leave the
// registers. While the workers raise one block's, the tensor cores score the next block. While the workers lower those
// scores, the tensor cores add up the first block's values.
// The host also defines the macros that multiply.

// What the workers need of a tile's record, which their warps are known to agree on.
INLINE AttentionTile OWN(blocks_of)(__local const Tile* tile) {
  __local const AttentionTile* own = (__local const AttentionTile*)tile->own;
  return (AttentionTile){.keys = agreed(own->keys),
                         .first_block = agreed(own->first_block),
                         .end_block = agreed(own->end_block),
                         .first_clear = agreed(own->first_clear),
                         .end_clear = agreed(own->end_clear)};
}

// Both of these start the tensor cores, and return the entry that those read.

INLINE Entry OWN(score)(Pipeline* pipeline, uint queries, uint own_keys, float scores[KEY_BLOCK / 2]) {
  const Entry keys = take_entry(&pipeline->sources, pages_for(KEY_BOXES * KEY_BYTES));
  const uint first = agreed(matrix_at(keys.data + own_keys));
  PIN_SUMS(scores, KEY_BLOCK / 2);
  begin_products();
#pragma unroll
  for (int slice = 0; slice < SLICES; ++slice) {
    SCORE(scores, queries + slice / 4 * (QUERY_BYTES / 16) + slice % 4 * 2, 1024,
          first + slice / 4 * (KEY_BYTES / 16) + slice % 4 * 2, slice > 0);
  }
  commit_products();
  return keys;
}

INLINE Entry OWN(add_values)(Pipeline* pipeline, uint own_keys, uint powers[KEY_BLOCK / 4], float sums[WIDTH / 2]) {
  const Entry values = take_entry(&pipeline->sources, pages_for(VALUE_BOXES * KEY_BYTES));
  const uint first = agreed(matrix_at(values.data + own_keys));
  PIN_WORDS(powers, KEY_BLOCK / 4);
  PIN_SUMS(sums, WIDTH / 2);
  begin_products();
#pragma unroll
  for (int slice = 0; slice < KEY_BLOCK / 16; ++slice) ADD_VALUES(sums, powers + slice * 4, 0, first + slice * (16 * 128 / 16), true);
  commit_products();
  return values;
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const AttentionTile own = OWN(blocks_of)(tile);
  const uint part = own_half(), own_keys = IMAGES == 1 ? 0 : part * (KEY_BLOCK * 128);
  const Entry entry = take_entry(&pipeline->weights, pages_for(KEY_BOXES * QUERY_BYTES));
  const Turns turns = start_turns(tile, part);
  const uint queries = agreed(matrix_at(entry.data + part * PAGE_BYTES));
  OWN(Rows) rows = OWN(first_rows)(tile);
  float scores[KEY_BLOCK / 2], sums[WIDTH / 2] = {0};
  const Entry first_keys = OWN(score)(pipeline, queries, own_keys, scores);
  await_all_products();
  PIN_SUMS(scores, KEY_BLOCK / 2);
  free_operands(first_keys.empty, 0);

  float exponents[KEY_BLOCK / 2];
  uint powers[KEY_BLOCK / 4], used_values = 0;
  bool is_guess;
#pragma unroll 1
  for (uint block = own.first_block;; ++block) {
    is_guess = OWN(find_exponents)(&rows, &own, block, scores, exponents, ARGUMENTS);
    if (HAS_ONE_BLOCK || block + 1 == own.end_block) break;
    PIN_SUMS(exponents, KEY_BLOCK / 2);
    const Entry keys = OWN(score)(pipeline, queries, own_keys, scores);
    await_all_but_last_products();
    PIN_SUMS(sums, WIDTH / 2);
    free_operands(used_values, 0);
    await_turn(turns);
    OWN(raise)(&rows, is_guess, exponents, powers, sums);
    pass_turn_on(turns, false);
    used_values = OWN(add_values)(pipeline, own_keys, powers, sums).empty;
    await_all_but_last_products();
    PIN_SUMS(scores, KEY_BLOCK / 2);
    free_operands(keys.empty, 0);
  }
  await_all_products();
  PIN_SUMS(sums, WIDTH / 2);
  free_operands(used_values, entry.empty);
  await_turn(turns);
  OWN(raise)(&rows, is_guess, exponents, powers, sums);
  pass_turn_on(turns, true);
  used_values = OWN(add_values)(pipeline, own_keys, powers, sums).empty;
  await_all_products();
  PIN_SUMS(sums, WIDTH / 2);
  free_operands(used_values, 0);

  uint pairs[VALUE_BOXES * 16] = {0};
  OWN(normalize)(&rows, sums, pairs);
#pragma unroll
  for (int box = 0; box < VALUE_BOXES; ++box) {
    await_stage(&pipeline->results, LOADED);
    store_block(pipeline, first_row_of_warp(false), 128, 128, pairs + box * 16);
    pass_results_on(pipeline);
  }
}
