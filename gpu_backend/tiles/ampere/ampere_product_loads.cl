// What all products' tiles share where there is no copy engine: they follow the same maps by themselves.

#define OUTSIDE UINT_MAX

INLINE uchar4 pixel_of_row(uint row, uint width, uint images) {
  const uint line = row / width;
  return (uchar4)(row % width, line % images, line / images, 0);
}

// The first tiles to use some weights fetch them all from memory while they wait for their input.
INLINE void prefetch_weights(ulong weights, uint bytes) {
  for (uint byte = get_local_id(0) * 128; byte < bytes; byte += WORKERS * 128) prefetch_line(weights + byte);
}

// A tile's loads go through the chunks, and in each through the taps.
typedef struct {
  uint chunk, number;
  ushort across, down, deep;
  uchar4 pixel;  // That of the row which this worker lists.
} Load;

INLINE Load first_load(__local const Tile* tile, __global const TensorMap* map) {
  const uchar4 steps = (uchar4)(map->steps[1], map->steps[2], map->steps[3], 0);
  return (Load){.pixel = pixel_of_row(get_local_id(0), map->box[1] / map->steps[1], product_of(tile)->box_images) * steps};
}

INLINE void advance_load(__local const ProductTile* own, Load* load) {
  const bool ends_row = load->across + 1 == own->loads_across;
  const bool ends_plane = ends_row & (load->down + 1 == own->loads_down);
  const bool ends_chunk = ends_plane & (load->deep + 1 == own->loads_deep);
  load->across = ends_row ? 0 : load->across + 1;
  load->down = ends_plane ? 0 : load->down + ends_row;
  load->deep = ends_chunk ? 0 : load->deep + ends_plane;
  load->chunk += ends_chunk;
  ++load->number;
}

// Eight workers copy each row, so one works out for them where it lies: in units of 16 bytes, or OUTSIDE.
INLINE void list_sources(__local Shared* shared, __local const ProductTile* own, __global const TensorMap* map, const Load* load) {
  const uint row = get_local_id(0);
  if (row >= MOST_BOX_ROWS) return;
  const int3 pixel = convert_int3(load->pixel.xyz) + (int3)(own->source.x + load->across * own->dilation_across,
                                                            own->source.image + load->deep * own->dilation_deep,
                                                            own->source.y + load->down * own->dilation_down);
  const bool exists = is_inside(map, pixel) & (row < own->source_bytes / 128);
  shared->source_rows[load->number % 2][row] = exists ? distance_to(map, pixel) / 16 : OUTSIDE;
}

// Starts the copies of a box of at most `most_rows`. `from` is where this worker's part of a row would lie in the first
// pixel, and `bytes` of it exist.
INLINE void load_source(uint to, __local const uint* rows, ulong from, uint bytes, const uint most_rows) {
  const uint row = get_local_id(0) / 8;
#pragma unroll
  for (uint first = 0; first < most_rows; first += WORKERS / 8) {
    if (first + WORKERS / 8 > most_rows && first + row >= most_rows) break;
    const uint distance = rows[first + row];
    copy_part(to + first * 128 + part_of_row(row, get_local_id(0) % 8), from + (ulong)distance * 16, distance != OUTSIDE ? bytes : 0);
  }
}

// Where the result's channel of the first pixel lies.
INLINE ulong result_address(__local const Tile* tile, __global const Layer* layer, int channel, const int element_bytes) {
  const uint shift = tile->results.block_shift;
  const int origin = tile->results.first.origin + (shift != 0 ? layer->block_origins[channel >> shift] : 0);
  return address_of(layer->maps + RESULT_MAP, origin, shift != 0 ? channel & ((1 << shift) - 1) : channel, element_bytes);
}
