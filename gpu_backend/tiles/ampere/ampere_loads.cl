// What a work-group has where there is no copy engine: one ring, which all its workers fill, 16 bytes each at a time.
// Rows have 128 bytes, whose eight parts are swizzled so that eight rows' same part fall in different banks.
//
// The host defines RING_BYTES.

#define MOST_BOX_ROWS (RING_BYTES / 2 / 128)

typedef struct {
  uint4 ring[RING_BYTES / 16];
  Tile tiles[2];
  // For each row of a product's source box, where it lies, at one tap and at the next. See `list_sources`.
  uint source_rows[2][MOST_BOX_ROWS];
  uchar4 result_rows[128];  // For each of its result, the x, image and y within the box.
  Progress progress;
  __global const Layer* layers;
  uint settled;  // The layers that the group knows to be complete.
} Shared;
// Every NVIDIA GPU gives a kernel 48 KB, and aligning this takes some.
typedef char SharedMustFit[sizeof(Shared) <= 48 * 1024 - 128 ? 1 : -1];

typedef struct {
  __local Shared* shared;
  const Progress* progress;
  __local const Tile* tile;
} Pipeline;

// Returns once the tile's inputs are complete. Every tile calls it, and until then touches only constants.
INLINE void begin_own_accesses(Pipeline* pipeline) {
  if (get_local_id(0) < 32) {
    uint settled = pipeline->shared->settled;
    await_inputs(pipeline->progress, pipeline->tile, &settled);
    pipeline->shared->settled = settled;
  }
  sync_workers();
}
INLINE void end_own_accesses(Pipeline* pipeline) {}

INLINE __local void* scratch_of(const Pipeline* pipeline) { return pipeline->shared->ring; }
INLINE void hand_scratch_over() {}

INLINE uint part_of_row(uint row, uint part) { return row * 128 + (part ^ row % 8) * 16; }

// Fills 16 bytes of local memory: with `bytes` of global memory, and then zeros.
INLINE void copy_part(uint to, ulong from, uint bytes) {
#if CAPABILITY >= 80
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
#else
  uint4 words = 0;
  if (bytes != 0) words = *(__global const uint4*)from;
  if (bytes % 16 != 0) {
    const int4 bits = (int)bytes * 8 - (int4)(0, 32, 64, 96);
    words &= select(((uint4)1 << as_uint4(max(bits, 0))) - 1, (uint4)UINT_MAX, bits >= 32);
  }
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w));
#endif
}

// A worker's copies since the last call make a batch, and it can wait for all but its latest batches.
#if CAPABILITY >= 80
#define END_BATCH() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_BATCHES_BUT(latest) asm volatile("cp.async.wait_group %0;" ::"n"(latest) : "memory")
#else
#define END_BATCH()
#define AWAIT_BATCHES_BUT(latest)
#endif

INLINE void prefetch_line(ulong address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// How many of the 16 bytes from a channel on lie inside a tensor.
INLINE uint bytes_from(__global const TensorMap* map, int channel, const int element_bytes) {
  return clamp(((int)map->extents[0] - channel) * element_bytes, 0, 16);
}

INLINE bool is_inside(__global const TensorMap* map, int3 pixel) { return all(as_uint3(pixel) < vload3(0, map->extents + 1)); }

// That of a channel of the first pixel, and how far on another pixel lies.
INLINE ulong address_of(__global const TensorMap* map, int origin, int channel, const int element_bytes) {
  return map->address + (long)origin * 16 + channel * element_bytes;
}
INLINE ulong distance_to(__global const TensorMap* map, int3 pixel) {
  return (uint)pixel.x * map->strides[0] + (uint)pixel.y * map->strides[1] + (uint)pixel.z * map->strides[2];
}
