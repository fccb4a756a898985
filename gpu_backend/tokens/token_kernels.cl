// Between two steps of a language model: new rows join the cache, and the next token is chosen.

// In units of two bytes. A work-group copies one head's rows.
typedef struct {
  ulong from;
  ulong to;
  ulong from_stride;
  ulong to_stride;
  ulong count;
  ulong heads;
  ulong row;
} Block;

__kernel void copy_rows(__global const ushort* from, __global ushort* to, __global const Block* blocks, uint first,
                        uint rows_on, __global const uint* status) {
  const Block block = blocks[first + get_group_id(1)];
  const ulong head = get_group_id(0);
  // No mask would hide the rows of a step that overflowed.
  if (head >= block.heads || (status && *status != 0)) return;
  from += block.from + head * block.from_stride;
  to += block.to + rows_on * block.row + head * block.to_stride;
  for (ulong at = get_local_id(0); at < block.count; at += get_local_size(0)) to[at] = from[at];
}

// A score and its token, or a count and a mass.
typedef struct {
  float first;
  float second;
} Pair;

static Pair pair_of(float first, float second) { return (Pair){first, second}; }

// Over the work-group, whose size is a power of two: the sums, or else the greatest score and its lowest token.
static Pair combined(Pair own, bool sums, __local Pair* scratch) {
  const uint lane = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  scratch[lane] = own;
  for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) {
      const Pair one = scratch[lane];
      const Pair other = scratch[lane + reach];
      const Pair sum = {one.first + other.first, one.second + other.second};
      const bool loses = other.first > one.first || (other.first == one.first && other.second < one.second);
      scratch[lane] = sums ? sum : loses ? other : one;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return scratch[0];
}

// The mixing step of SplitMix64.
static ulong mixed(ulong bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ul;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBul;
  return bits ^ (bits >> 31);
}

// The greatest of scores with such noise added is a draw from their softmax.
static float gumbel_noise(ulong key, uint token) {
  const float uniform = ((float)(mixed(key + (token + 1) * 0x9E3779B97F4A7C15ul) >> 41) + 0.5f) * 0x1p-23f;
  return -log(-log(uniform));
}

// A work-item's share of a row: the tokens from `first` up to `end` that lie a work-group apart. It shrinks as tokens are
// ruled out, so that later passes read next to nothing.
typedef struct {
  __global const float* logits;
  uint first, end;
  float greatest;
  float sharpness;  // One over the temperature.
} Row;

#define AT_ONCE 16  // The loads that a work-item has in flight.

// In `body`, the logit of `token` is `logits[turn]`.
#define FOR_EACH_TOKEN(row, body)                                                                                     \
  for (uint start = (row).first; start < (row).end; start += AT_ONCE * get_local_size(0)) {                           \
    float logits[AT_ONCE];                                                                                            \
    _Pragma("unroll") for (uint turn = 0; turn < AT_ONCE; ++turn) {                                                   \
      logits[turn] = (row).logits[min(start + turn * (uint)get_local_size(0), (row).end - 1)];                        \
    }                                                                                                                 \
    _Pragma("unroll") for (uint turn = 0; turn < AT_ONCE; ++turn) {                                                   \
      const uint token = start + turn * get_local_size(0);                                                            \
      if (token < (row).end) body                                                                                     \
    }                                                                                                                 \
  }

static float score_of(Row row, float logit) { return (logit - row.greatest) * row.sharpness; }

// How many tokens score at least `least`, and their mass. The row shrinks to those.
static Pair tally(Row* row, float least, __local Pair* scratch) {
  const Row whole = *row;
  Pair own = {0, 0};
  row->first = whole.end;
  FOR_EACH_TOKEN(whole, {
    const float score = score_of(whole, logits[turn]);
    if (score >= least) {
      own.first += 1;
      own.second += exp(score);
      row->first = min(row->first, token);
      row->end = token + 1;
    }
  })
  return combined(own, true, scratch);
}

// The least score of the fewest tokens that reach a count, or a share of the mass above `low`. It bisects, and so
// needs no sort.
static float cut_off(Row* row, float low, float count, float share, __local Pair* scratch) {
  const Pair all = tally(row, low, scratch);
  float high = 1;
  float in_low = all.first;
  float in_high = 0;
  for (int round = 0; round < 40 && in_low > in_high + 1; ++round) {
    const float middle = (low + high) / 2;
    Row above = *row;
    const Pair kept = tally(&above, middle, scratch);
    const bool is_enough = kept.first >= max(count, 1.0f) && kept.second >= share * all.second;
    row->first = is_enough ? above.first : row->first;
    row->end = is_enough ? above.end : row->end;
    low = is_enough ? middle : low;
    in_low = is_enough ? kept.first : in_low;
    high = is_enough ? high : middle;
    in_high = is_enough ? in_high : kept.first;
  }
  return low;
}

// For the whole work-group. A float holds the number of any token exactly.
static int choice(Row row, float top_k, float top_p, ulong key, __local Pair* scratch) {
  Pair best = {-INFINITY, 0};
  FOR_EACH_TOKEN(row, {
    const float logit = isnan(logits[turn]) ? INFINITY : logits[turn];
    if (logit > best.first) best = pair_of(logit, token);
  })
  best = combined(best, false, scratch);
  row.greatest = best.first;

  if (row.sharpness > 0) {
    // No noise makes up for more than this.
    float least = -32;
    for (int filter = top_k > 0 ? 0 : 1; filter < (top_p < 1 ? 2 : 1); ++filter) {
      least = cut_off(&row, least, filter == 0 ? top_k : 0, filter == 0 ? 0 : top_p, scratch);
    }
    best.first = -INFINITY;
    FOR_EACH_TOKEN(row, {
      const float score = score_of(row, logits[turn]);
      const float noisy = score >= least ? score + gumbel_noise(key, token) : -INFINITY;
      if (noisy > best.first) best = pair_of(noisy, token);
    })
    best = combined(best, false, scratch);
  }
  return isfinite(row.greatest) ? (int)best.second : -1;
}

// An input of the next step with an integer for each row, of which only the first word changes. It may be null.
#define COLUMN(name) __global uint* name, ulong name##_start, uint name##_words
#define OF_ROW(name) name[name##_start + get_group_id(0) * name##_words]

// A work-group a row. The host defines CHOICE_ATTRIBUTES.
__kernel CHOICE_ATTRIBUTES void choose_tokens(__global const float* logits, ulong start, uint count, float sharpness, float top_k,
                            float top_p, ulong seed, ulong step, ulong first_item, __global int* chosen,
                            uint first_chosen, __local Pair* scratch, __global uint* status, COLUMN(tokens),
                            COLUMN(lengths), COLUMN(positions)) {
  const Row row = {logits + start + get_group_id(0) * count, get_local_id(0), count, 0, sharpness};
  const int token = choice(row, top_k, top_p, mixed(mixed(mixed(seed) + step) + first_item + get_group_id(0)), scratch);
  if (get_local_id(0) != 0) return;
  chosen[first_chosen + get_group_id(0)] = token;
  if (status && token < 0) set_status(status, STATUS_BAD_INDEX);
  if (tokens) OF_ROW(tokens) = max(token, 0);
  if (lengths) ++OF_ROW(lengths);
  if (positions) ++OF_ROW(positions);
}
