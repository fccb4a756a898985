// A max pooling, for hopper_windows.cl.
//
// Each warp takes one line of windows, of which there are seven if they have three pixels. A lane has eight channels of
// two columns, and a third column comes from the lane to its left, or for the first window from the box before.
//
// The host defines POOL_WINDOW, POOLS_SIGNED_BYTES, and POOL_FILL, a word of what lies outside the image.

#define POOLS_BYTES (RESULT_ELEMENT_BYTES == 1)
#define ROUND_COLUMNS (SLOT_COLUMNS < 64 ? SLOT_COLUMNS : 64)
#define ROUNDS_OF(columns) (((columns) + ROUND_COLUMNS - 1) / ROUND_COLUMNS)

typedef struct {
  uint x, y;  // Of the first pixel that this lane reads.
  uint width, height;
  uint image;
  bool lacks_column;
  uint4 carried[ROUNDS_OF(WIDTH)];
} OWN(Windows);

INLINE uint OWN(greater_word)(uint first, uint second) {
  return POOLS_BYTES ? greater_shorts(first, second, POOLS_SIGNED_BYTES) : greater_halves(first, second);
}

INLINE uint4 OWN(greater)(uint4 first, uint4 second) {
  return (uint4)(OWN(greater_word)(first.s0, second.s0), OWN(greater_word)(first.s1, second.s1),
                 OWN(greater_word)(first.s2, second.s2), OWN(greater_word)(first.s3, second.s3));
}

// Eight channels as 16 bits each. Bytes are the high halves of those, and what lies below them does not matter.
INLINE uint4 OWN(load_run)(uint address, bool is_inside) {
  if (!POOLS_BYTES) {
    const uint4 halves = *(__local const uint4*)POINTER_TO(address);
    return is_inside ? halves : (uint4)POOL_FILL;
  }
  const uint2 stored = *(__local const uint2*)POINTER_TO(address), bytes = is_inside ? stored : (uint2)POOL_FILL;
  return (uint4)(bytes.x << 8, bytes.x, bytes.y << 8, bytes.y);
}

// The maxima down one of this lane's two columns.
INLINE uint4 OWN(pool_column)(const Pipeline* pipeline, const OWN(Windows)* own, const int which, uint channel) {
  const uint x = lane_number() / 8 * 2 + which, byte = channel * RESULT_ELEMENT_BYTES;
  const uint in_line = x * SLOT_ROW_BYTES + (byte ^ x * SLOT_ROW_BYTES / 128 * 16);
  uint4 maxima;
#pragma unroll
  for (int down = 0; down < POOL_WINDOW; ++down) {
    const uint line = min(get_local_id(0) / 32 * 2 + down, 15ul);
    const bool is_inside = (own->x + which < own->width) & (own->y + down < own->height);
    const uint4 run = OWN(load_run)(result_slot(pipeline) + line * 8 * SLOT_ROW_BYTES + in_line, is_inside);
    maxima = down == 0 ? run : OWN(greater)(maxima, run);
  }
  return maxima;
}

// Pools so many columns of the tile from `column` on, which lie in the current slot.
INLINE void OWN(pool)(const Pipeline* pipeline, OWN(Windows)* own, const int column, const int columns, uint first_column,
                      PARAMETERS) {
  const uint lane = lane_number(), run = lane % (ROUND_COLUMNS / 8);
  const uint4 right = OWN(pool_column)(pipeline, own, 1, column % SLOT_COLUMNS + run * 8);
  uint4 maxima = OWN(greater)(OWN(pool_column)(pipeline, own, 0, column % SLOT_COLUMNS + run * 8), right);
  if (POOL_WINDOW == 3) {
    uint4* carried = own->carried + column / ROUND_COLUMNS;
    const uint4 offered = lane >= 24 ? *carried : right;
    const uint left = (lane + 24) % 32;
    maxima = OWN(greater)(maxima, (uint4)(from_lane(offered.s0, left), from_lane(offered.s1, left),
                                          from_lane(offered.s2, left), from_lane(offered.s3, left)));
    *carried = right;
  }

  const bool has_line = POOL_WINDOW == 2 || get_local_id(0) / 32 < 7;
  const bool has_window = has_line & !own->lacks_column & (lane % 8 * 8 < columns);
  const uint x = has_window ? (own->x + WINDOW_PAD_X + 2 - POOL_WINDOW) / 2 : INT_MAX, y = (own->y + WINDOW_PAD_Y) / 2;
#if !POOLS_BYTES
  const float8 values = (float8)(unpack_halves(maxima.s0), unpack_halves(maxima.s1), unpack_halves(maxima.s2), unpack_halves(maxima.s3));
#elif POOLS_SIGNED_BYTES
  const char8 values = as_char16(maxima).s15379dbf;
#else
  const uchar8 values = as_uchar16(maxima).s15379dbf;
#endif
  OWN(store_windows)(values, (first_column + column) / 8 + run, x, own->image, y, ARGUMENTS);
}

INLINE OWN(Windows) OWN(start_windows)(Place first, __global const Layer* layer, PARAMETERS) {
  OWN(Windows) own = {.x = first.x + lane_number() / 8 * 2,
                      .y = first.y + get_local_id(0) / 32 * 2,
                      .width = layer->ends[0],
                      .height = layer->ends[2],
                      .image = first.image,
                      .lacks_column = (POOL_WINDOW == 3) & (first.x != 0) & (lane_number() < 8)};
#pragma unroll
  for (int round = 0; round < ROUNDS_OF(WIDTH); ++round) own.carried[round] = POOL_FILL;
  return own;
}

INLINE void OWN(take_windows)(const Pipeline* pipeline, OWN(Windows)* own, const int column, uint first_column, PARAMETERS) {
#pragma unroll
  for (int first = column; first < column + SLOT_COLUMNS; first += ROUND_COLUMNS) {
    if (first < WIDTH) OWN(pool)(pipeline, own, first, min(WIDTH - first, ROUND_COLUMNS), first_column, ARGUMENTS);
  }
}

INLINE void OWN(end_box)(OWN(Windows)* own, __global uint* status) {
  own->x += 8;
  own->lacks_column = false;
}
