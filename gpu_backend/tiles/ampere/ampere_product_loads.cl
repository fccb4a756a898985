// What all products' tiles share where there is no copy engine: they follow the same maps by themselves.

#define OUTSIDE UINT_MAX

// The x, image and y of a box's row.
INLINE int3 pixel_of_row(uint row, uint width, uint images) {
  const uint line = small_quotient(row, width), y = small_quotient(row, width * images);
  return (int3)(row - line * width, line - y * images, y);
}

// The first tiles to use some weights fetch them all from memory while they wait for their input.
INLINE void prefetch_weights(ulong weights, uint bytes) {
  for (uint byte = get_local_id(0) * 128; byte < bytes; byte += WORKERS * 128) prefetch_line(weights + byte);
}

// A tile's loads go through its boxes, in each through the chunks, and in each through the taps. Eight workers copy each
// row, so a warp copies four of every 32, and each lane works out for it where one of those lies.
typedef struct {
  uint box, chunk;
  ushort across, down, deep;
  uint row;       // As bytes: the x, image and y of this lane's within the box, and whether it is part of it.
  uint distance;  // As `parts_to` gives it, or OUTSIDE.
} Load;

INLINE uint listed_row() { return lane_number() / 4 * 32 + get_local_id(0) / 32 * 4 + lane_number() % 4; }

INLINE Load first_load(__local const ProductTile* own, __local const TensorMap* map) {
  const int3 steps = as_int3(vload3(0, map->steps + 1));
  const int3 pixel = pixel_of_row(listed_row(), small_quotient(map->box[1], steps.x), own->box_images) * steps;
  return (Load){.row = as_uint((uchar4)(convert_uchar3(pixel), listed_row() < own->source_bytes / 128))};
}

INLINE void locate(__local const ProductTile* own, __local const TensorMap* map, Load* load) {
  const uchar4 row = as_uchar4(recomputed(load->row));
  const int3 pixel = convert_int3(row.xyz) +
                     (int3)(own->source.x + load->box * own->box_advance + load->across * own->dilation_across,
                            own->source.image + load->deep * own->dilation_deep, own->source.y + load->down * own->dilation_down);
  load->distance = is_inside(map, pixel) & row.w ? parts_to(map, pixel) : OUTSIDE;
}

INLINE void advance_load(__local const ProductTile* own, Load* load, const bool has_taps) {
  const bool ends_row = !has_taps || load->across + 1 == own->loads_across;
  const bool ends_plane = !has_taps || ends_row & (load->down + 1 == own->loads_down);
  const bool ends_chunk = !has_taps || ends_plane & (load->deep + 1 == own->loads_deep);
  const bool ends_box = ends_chunk & (load->chunk + 1 == own->chunks);
  load->across = ends_row ? 0 : load->across + 1;
  load->down = ends_plane ? 0 : load->down + ends_row;
  load->deep = ends_chunk ? 0 : load->deep + ends_plane;
  load->chunk = ends_box ? 0 : load->chunk + ends_chunk;
  load->box += ends_box;
}

// Starts the copies of a box's `rows`. `from` is where this worker's part of a row would lie in the first pixel, and the
// channels end `bytes` after that.
INLINE void load_source(bool is_wanted, uint to, const Load* load, ulong from, int bytes, const uint rows, const bool are_whole) {
  const uint row = get_local_id(0) / 8;
#pragma unroll
  for (uint first = 0; first < rows; first += WORKERS / 8) {
    const uint distance = from_lane(load->distance, first / 8 + lane_number() / 8);
    const uint place = to + first * 128 + part_of_row(row, get_local_id(0) % 8);
    const bool copies = is_wanted & (first + WORKERS / 8 <= rows || first + row < rows);
    if (are_whole) {
      copy_whole_part_if(copies, place, from + (ulong)distance * 16, (distance != OUTSIDE) & (bytes > 0));
    } else if (copies) {
      copy_part(place, from + (ulong)distance * 16, distance != OUTSIDE ? clamp(bytes, 0, 16) : 0);
    }
  }
}

// Where the result's channel of the first pixel lies.
INLINE ulong result_address(__local const Tile* tile, __global const Layer* layer, __local const Layer* near, int channel,
                            const int element_bytes) {
  const uint shift = tile->results.block_shift;
  const int origin = tile->results.first.origin + (shift != 0 ? layer->block_origins[channel >> shift] : 0);
  return address_of(near->maps + RESULT_MAP, origin, shift != 0 ? channel & ((1 << shift) - 1) : channel, element_bytes);
}

// These two have no branch, which would make the instructions after it wait for all before.
INLINE void load_if(bool condition, __global const uint4* from, uint4* words) {
  uint x = (*words).x, y = (*words).y, z = (*words).z, w = (*words).w;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; @p ld.global.v4.b32 {%0, %1, %2, %3}, [%5]; }"
               : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
               : "r"((uint)condition), "l"(from));
  *words = (uint4)(x, y, z, w);
}

// The first 8 bytes or all 16.
INLINE void store_if(bool condition, ulong to, uint4 words, const int bytes) {
#define STORE_IF(store) \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p " store "; }" ::"r"((uint)condition), "l"(to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w))
  if (bytes == 8) {
    STORE_IF("st.global.v2.b32 [%1], {%2, %3}");
  } else {
    STORE_IF("st.global.v4.b32 [%1], {%2, %3, %4, %5}");
  }
}
