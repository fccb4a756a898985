// The workers' part of an attention tile: up to 128 queries of one head, 64 for each group of four warps.
//
// The queries arrive in a result slot, where the results then replace them. Keys and values arrive in turn as source
// entries, KEY_BLOCK at a time. Scores never leave the registers: each row keeps its greatest logit and its sum of
// powers so far, and scales what it has summed whenever the former grows.
//
// The host defines KEYS, KEY_BLOCK, SLICES (the 32-byte parts of a key that hold data), MULTIPLY_KEYS,
// ZEROES_HIDDEN_ROWS and OWN(logit).
// A lane holds two neighbouring columns of every eight, in two rows that are eight apart.

#define ROW_OF(sum) ((sum) / 2 % 2)

INLINE void OWN(score)(Pipeline* pipeline, uint queries, float scores[KEY_BLOCK / 2]) {
  const Entry keys = take_entry(&pipeline->sources, pages_for(KEY_BLOCK * 128));
  CLEAR_SUMS(scores, KEY_BLOCK / 2);
  begin_products();
#pragma unroll
  for (int slice = 0; slice < SLICES; ++slice) MULTIPLY_KEYS(scores, slice, queries, 1024, matrix_at(keys.data));
  commit_products();
  await_all_products();
  PIN_SUMS(scores, KEY_BLOCK / 2);
  free_operands(keys.empty, 0);
}

INLINE void OWN(add_values)(Pipeline* pipeline, const uint powers[KEY_BLOCK / 4], float results[32]) {
  const Entry values = take_entry(&pipeline->sources, pages_for(KEY_BLOCK * 128));
  PIN_SUMS(results, 32);
  begin_products();
#pragma unroll
  for (int slice = 0; slice < KEY_BLOCK / 16; ++slice) {
    multiply_held_by_rows(results, powers + slice * 4, matrix_at(values.data + slice * 16 * 128));
  }
  commit_products();
  await_all_products();
  PIN_SUMS(results, 32);
  free_operands(values.empty, 0);
}

INLINE void OWN(work)(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer, __global uint* status) {
  DECLARE_POINTERS
  const uint lane = lane_number();
  const uint head = tile->x, batch = tile->image, query = tile->y + get_local_id(0) / 32 * 16 + lane / 4;
  const uint queries = matrix_at(result_slot(pipeline) + uniform(get_local_id(0) / 128 * PAGE_BYTES));
  float results[32] = {0};
  float greatest[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {0, 0};
  await_stage(&pipeline->results, LOADED);
  if (!has_rows(tile)) {
    for (uint entry = 0; entry < (KEYS + KEY_BLOCK - 1) / KEY_BLOCK * 2; ++entry) {
      free_operands(take_entry(&pipeline->sources, pages_for(KEY_BLOCK * 128)).empty, 0);
    }
    pass_results_on(pipeline);
    return;
  }

  for (uint first_key = 0; first_key < KEYS; first_key += KEY_BLOCK) {
    float logits[KEY_BLOCK / 2];
    OWN(score)(pipeline, queries, logits);
    float peaks[2] = {greatest[0], greatest[1]};
#pragma unroll
    for (int sum = 0; sum < KEY_BLOCK / 2; ++sum) {
      const uint key = first_key + sum / 4 * 8 + lane % 4 * 2 + sum % 2;
      const float logit = OWN(logit)(logits[sum], key, head, batch, query + ROW_OF(sum) * 8, ARGUMENTS);
      const bool is_in_every_block = sum / 4 * 8 + 8 <= (KEYS - 1) % KEY_BLOCK + 1;
      logits[sum] = is_in_every_block || key < KEYS ? logit : -INFINITY;
      peaks[ROW_OF(sum)] = fmax(peaks[ROW_OF(sum)], logits[sum]);
    }

    float scales[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      peaks[row] = fmax(peaks[row], shuffle_xor(peaks[row], 1));
      peaks[row] = fmax(peaks[row], shuffle_xor(peaks[row], 2));
      scales[row] = approximate_exp(greatest[row] - peaks[row]);
      greatest[row] = peaks[row];
      totals[row] *= scales[row];
    }
#pragma unroll
    for (int sum = 0; sum < 32; ++sum) results[sum] *= scales[ROW_OF(sum)];

    uint powers[KEY_BLOCK / 4];
#pragma unroll
    for (int sum = 0; sum < KEY_BLOCK / 2; sum += 2) {
      const float peak = greatest[ROW_OF(sum)];
      const float2 pair = (float2)(approximate_exp(logits[sum] - peak), approximate_exp(logits[sum + 1] - peak));
      totals[ROW_OF(sum)] += pair.x + pair.y;
      powers[sum / 2] = pack_halves(pair);
    }
    OWN(add_values)(pipeline, powers, results);
  }

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    totals[row] += shuffle_xor(totals[row], 1);
    totals[row] += shuffle_xor(totals[row], 2);
  }
  uint pairs[16];
#pragma unroll
  for (int sum = 0; sum < 32; sum += 2) {
    const float total = totals[ROW_OF(sum)];
    const float2 pair = (float2)(results[sum], results[sum + 1]) * approximate_divide(1, total);
    pairs[sum / 2] = ZEROES_HIDDEN_ROWS && !(total > 0) ? 0 : pack_halves(pair);
  }
  store_block(pipeline, 128, pairs);
  pass_results_on(pipeline);
}
