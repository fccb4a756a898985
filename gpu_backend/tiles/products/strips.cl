// A depthwise convolution, on the ordinary cores: the tensor cores would spend 15 of 16 products on zeros. A worker sums
// two channels of a strip of neighbouring pixels, which share their loads. A team of workers has all WIDTH channels.
//
// Local memory has a box of the source with its halo, and a row of floats for each tap, neither of them swizzled. Besides
// what product_layer.cpp defines, the host defines STRIP, TAPS_ACROSS, STRIDE_ACROSS, STRIDE_DOWN and DILATION_ACROSS.

#define PAIRS (WIDTH / 2)
#define TEAMS (WORKERS / PAIRS)
#define OWN_PAIR (get_local_id(0) % PAIRS)
// The workers that make up no whole team get none.
#define FIRST_STRIP (get_local_id(0) < TEAMS * PAIRS ? get_local_id(0) / PAIRS : WORKERS * 2)

// The x, image and y of a strip's first pixel within its box. Strips are numbered in the order of the box's pixels.
INLINE uint3 OWN(start_of)(__local const Tile* tile, uint strip) {
  const uint across = tile->results.box_width / STRIP, line = strip / across, images = product_of(tile)->box_images;
  return (uint3)(strip % across * STRIP, line % images, line / images);
}

INLINE void OWN(sum_strip)(__local const ProductTile* own, __local const uint* source, __local const float2* weights,
                           uint3 start, float2 sums[STRIP]) {
  source += (start.z * STRIDE_DOWN * own->box_images + start.y) * (own->group_bytes / 4) + start.x * STRIDE_ACROSS * PAIRS + OWN_PAIR;
  weights += OWN_PAIR;
  const uint row_words = own->row_bytes / 4;
#pragma unroll
  for (int pixel = 0; pixel < STRIP; ++pixel) sums[pixel] = 0;
#pragma unroll 1
  for (uint rows = own->steps_down; rows > 0; --rows, source += row_words, weights += TAPS_ACROSS * PAIRS) {
#pragma unroll
    for (int tap = 0; tap < TAPS_ACROSS; ++tap) {
#pragma unroll
      for (int pixel = 0; pixel < STRIP; ++pixel) {
        const uint pair = source[(pixel * STRIDE_ACROSS + tap * DILATION_ACROSS) * PAIRS];
        sums[pixel] = fma(unpack_halves(pair), weights[tap * PAIRS], sums[pixel]);
      }
    }
  }
}

// Gives the word to store, and notes its halves in `peak`.
INLINE uint OWN(finish_pixel)(__local const Tile* tile, float2 sums, uint other, const float2 vectors[2], uint3 pixel,
                              uint* peak, PARAMETERS) {
  const uint pair = tile->results.first.channel / 2 + OWN_PAIR;
  const uint word =
      pack_halves(OWN(finish)(sums, 0, unpack_halves(other), vectors, 0, 0, pair, pixel.x, pixel.y, pixel.z, 0, ARGUMENTS));
  *peak = peak_of_halves(*peak, word);
  return word;
}

INLINE void OWN(report_overflow)(__local const Tile* tile, uint columns, uint peak, __global uint* status) {
  const uint inside = first_halves(peak, COLUMNS_FROM(columns, tile->results.first.channel / 2 + OWN_PAIR));
  if (CHECKS_HALVES && has_infinite_half(inside)) set_status(status, STATUS_OVERFLOW);
}
