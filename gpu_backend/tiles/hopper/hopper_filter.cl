// A depthwise convolution of 3 x 3 pixels, for hopper_windows.cl. The tile has one slot, and zeros outside the image.
//
// A worker has two channels of one or two lines of results, and goes along the box column by column. It adds its products
// in the order of strips.cl, so that both give the same bits.

#define FILTER_PAIRS (WIDTH / 2)
#define BOX_LINES (14 / WINDOW_STRIDE)
#define OWN_LINES ((BOX_LINES * FILTER_PAIRS + WORKERS - 1) / WORKERS)
#define READ_LINES ((OWN_LINES - 1) * WINDOW_STRIDE + 3)

typedef struct {
  float2 taps[9];
  float2 columns[3][READ_LINES];  // The latest three.
  uint x, y;                      // Of the box's first window.
  uint image, peak;
  uint lacking;  // The windows that the box leaves to another tile.
} OWN(Windows);

INLINE uint OWN(first_line)() { return get_local_id(0) / FILTER_PAIRS * OWN_LINES; }

// The taps arrive while the tile waits for its source.
INLINE OWN(Windows) OWN(start_windows)(Place first, __global const Layer* layer, PARAMETERS) {
  // The first window of the image's first box may lie before the result, where x is huge.
  OWN(Windows) own = {.x = (first.x + WINDOW_PAD_X + WINDOW_STRIDE - 3) >> (WINDOW_STRIDE - 1),
                      .y = OWN(first_line)() < BOX_LINES ? (first.y + WINDOW_PAD_Y) / WINDOW_STRIDE + OWN(first_line)() : INT_MAX,
                      .image = first.image,
                      .lacking = first.x > 0 ? 3 - WINDOW_STRIDE : 0};
  const uint channel = first.channel + get_local_id(0) % FILTER_PAIRS * 2;
  __global const float* taps = FILTER_TAPS + channel / 64 * 9 * 64 + channel % 64;
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) own.taps[tap] = as_float2((uint2)(fetch_word(taps + tap * 64), fetch_word(taps + tap * 64 + 1)));
  return own;
}

INLINE float2 OWN(sum_window)(const OWN(Windows)* own, const int line) {
  float2 sums = 0;
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) sums = fma(own->columns[tap % 3][line * WINDOW_STRIDE + tap / 3], own->taps[tap], sums);
  return sums;
}

INLINE void OWN(take_windows)(const Pipeline* pipeline, OWN(Windows)* own, const int column, uint first_column, PARAMETERS) {
  // A warp without lines would only hold up the one that shares its scheduler.
  if (agreed(get_local_id(0) / 32 * 32 / FILTER_PAIRS * OWN_LINES) >= BOX_LINES) return;
  const uint pair = get_local_id(0) % FILTER_PAIRS;
  __local const float2* vector = pipeline->shared->vectors[pipeline->results.slot] + pair;
  const float2 vectors[2] = {vector[0], vector[FILTER_PAIRS]};
  const uint lines = result_slot(pipeline) + min(OWN(first_line)(), BOX_LINES - 1u) * WINDOW_STRIDE * 8 * SLOT_ROW_BYTES;
  uint words[8][READ_LINES];
#pragma unroll
  for (int x = 0; x < 8; ++x) {
    const uint top = lines + x * SLOT_ROW_BYTES + (pair * 4 ^ x * SLOT_ROW_BYTES / 128 * 16);
#pragma unroll
    for (int line = 0; line < READ_LINES; ++line) words[x][line] = *(__local const uint*)POINTER_TO(top + line * 8 * SLOT_ROW_BYTES);
  }
#pragma unroll
  for (int x = 0; x < 8; ++x) {
#pragma unroll
    for (int line = 0; line < READ_LINES; ++line) {
      own->columns[0][line] = own->columns[1][line];
      own->columns[1][line] = own->columns[2][line];
      own->columns[2][line] = unpack_halves(words[x][line]);
    }
    if ((x + 1) % WINDOW_STRIDE != 0) continue;
    const int window = x / WINDOW_STRIDE;
    const uint place = window < 2 && window < own->lacking ? INT_MAX : own->x + window;
#pragma unroll
    for (int line = 0; line < OWN_LINES; ++line) {
      const uint word =
          OWN(store_windows)(OWN(sum_window)(own, line), vectors, first_column / 2 + pair, place, own->image, own->y + line, ARGUMENTS);
      own->peak = peak_of_halves(own->peak, word);
    }
  }
}

INLINE void OWN(end_box)(OWN(Windows)* own, __global uint* status) {
  if (has_infinite_half(own->peak)) set_status(status, STATUS_OVERFLOW);
  own->x += 8 / WINDOW_STRIDE;
  own->lacking = 0;
}
