// What all products' tiles share where there is no copy engine: they follow the same maps by themselves.

INLINE uchar4 pixel_of_row(uint row, uint width, uint images) {
  const uint line = row / width;
  return (uchar4)(row % width, line % images, line / images, 0);
}

INLINE void list_rows(__local Shared* shared, __local const Tile* tile, __global const Layer* layer) {
  __global const TensorMap* map = layer->maps + SOURCE_MAP;
  const uint row = get_local_id(0), images = product_of(tile)->box_images;
  const uchar4 steps = (uchar4)(map->steps[1], map->steps[2], map->steps[3], 0);
  if (row < MOST_BOX_ROWS) shared->source_rows[row] = pixel_of_row(row, map->box[1] / map->steps[1], images) * steps;
  if (row < 128) shared->result_rows[row] = pixel_of_row(row, tile->results.box_width, images);
}

// The first tiles to use some weights fetch them all from memory while they wait for their input.
INLINE void prefetch_weights(ulong weights, uint bytes) {
  for (uint byte = get_local_id(0) * 128; byte < bytes; byte += WORKERS * 128) prefetch_line(weights + byte);
}

// A tile's loads go through the chunks, and in each through the taps.
typedef struct {
  ushort across, down, deep, chunk;
} Load;

INLINE Load next_load(__local const ProductTile* own, Load load) {
  const bool ends_row = load.across + 1 == own->loads_across;
  const bool ends_plane = ends_row & (load.down + 1 == own->loads_down);
  const bool ends_chunk = ends_plane & (load.deep + 1 == own->loads_deep);
  return (Load){ends_row ? 0 : load.across + 1, ends_plane ? 0 : load.down + ends_row, ends_chunk ? 0 : load.deep + ends_plane,
                load.chunk + ends_chunk};
}

// Starts the copies of one box, which has at most `most_rows`, of which `slices` are needed.
INLINE void load_source(uint to, __local const Shared* shared, __local const ProductTile* own, __global const TensorMap* map,
                        Load load, const uint most_rows, const uint slices, const int element_bytes) {
  const uint part = get_local_id(0) % 8;
  const int channel = own->source.channel + load.chunk * own->chunk_channels + part * (16 / element_bytes);
  const int3 corner = (int3)(own->source.x + load.across * own->dilation_across, own->source.image + load.deep * own->dilation_deep,
                             own->source.y + load.down * own->dilation_down);
  const uint bytes = bytes_from(map, channel, element_bytes), rows = part < slices * 2 ? own->source_bytes / 128 : 0;
  const TensorMap known = *map;
  const ulong start = address_of(map, own->source.origin, bytes != 0 ? channel : 0, element_bytes);
#pragma unroll
  for (uint first = 0; first < most_rows; first += WORKERS / 8) {
    const uint row = first + get_local_id(0) / 8;
    const uint3 pixel = as_uint3(corner + convert_int3(shared->source_rows[min(row, MOST_BOX_ROWS - 1u)].xyz));
    const bool exists = (pixel.x < known.extents[1]) & (pixel.y < known.extents[2]) & (pixel.z < known.extents[3]);
    const ulong from = start + pixel.x * known.strides[0] + pixel.y * known.strides[1] + pixel.z * known.strides[2];
    if (row < rows) copy_part(to + part_of_row(row, part), exists ? from : start, exists ? bytes : 0);
  }
}

// Where the result's channel of the first pixel lies.
INLINE ulong result_address(__local const Tile* tile, __global const Layer* layer, int channel, const int element_bytes) {
  const uint shift = tile->results.block_shift;
  const int origin = tile->results.first.origin + (shift != 0 ? layer->block_origins[channel >> shift] : 0);
  return address_of(layer->maps + RESULT_MAP, origin, shift != 0 ? channel & ((1 << shift) - 1) : channel, element_bytes);
}
