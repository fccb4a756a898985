// What a work-group has where there is no copy engine: one ring, which all its workers fill, 16 bytes each at a time.
// Rows have 128 bytes, whose eight parts are swizzled so that eight rows' same part fall in different banks.
//
// The host defines RING_BYTES.

// A layer's maps, numbers and extents.
#define LAYER_START_BYTES (MAPS * sizeof(TensorMap) + 32)

typedef struct {
  uint4 ring[RING_BYTES / 16];
  uint4 layer_start[LAYER_START_BYTES / 16];
  float4 vectors[2][32];  // Those of a product's epilogue.
  Tile tiles[2];          // The present one and the next, by turns.
  Progress progress;
  __global const Layer* layers;
  uint near_layer;  // The one whose start is here.
  uint settled;     // The layers that the group knows to be complete.
  uint queue;       // The one that it starts with.
} Shared;
// Every NVIDIA GPU gives a kernel 48 KB, and aligning this takes some.
typedef char SharedMustFit[sizeof(Shared) <= 48 * 1024 - 128 ? 1 : -1];

typedef struct {
  __local Shared* shared;
  const Progress* progress;
  __local const Tile* tile;
} Pipeline;

INLINE __local void* scratch_of(const Pipeline* pipeline) { return pipeline->shared->ring; }
INLINE void hand_scratch_over() {}

INLINE uint part_of_row(uint row, uint part) { return row * 128 + (part ^ row % 8) * 16; }

// So many of 16 bytes of global memory, and then zeros.
INLINE uint4 load_part(ulong from, uint bytes) {
  uint4 words = 0;
  if (bytes != 0) words = *(__global const uint4*)from;
  if (bytes % 16 != 0) {
    const int4 bits = (int)bytes * 8 - (int4)(0, 32, 64, 96);
    words &= select(((uint4)1 << as_uint4(max(bits, 0))) - 1, (uint4)UINT_MAX, bits >= 32);
  }
  return words;
}

// The same, into local memory.
INLINE void copy_part(uint to, ulong from, uint bytes) {
#if CAPABILITY >= 80
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
#else
  const uint4 words = load_part(from, bytes);
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w));
#endif
}

// The same for all 16 or none, in fewer instructions and without a branch.
INLINE void copy_whole_part_if(bool condition, uint to, ulong from, bool exists) {
#if CAPABILITY >= 80
  asm volatile("{ .reg .pred p, q; setp.eq.u32 p, %2, 0; setp.ne.u32 q, %3, 0; @q cp.async.cg.shared.global [%0], [%1], 16, p; }"
               :
               : "r"(to), "l"(from), "r"((uint)exists), "r"((uint)condition)
               : "memory");
#else
  if (condition) copy_part(to, from, exists ? 16 : 0);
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

INLINE __local Tile* next_tile(__local Shared* shared, __local const Tile* tile) { return shared->tiles + (tile == shared->tiles); }

// For one warp. The record is there once all its copies are.
INLINE void start_fetching_tile(const Progress* progress, uint claim, __local Tile* place) {
  const uint index = uniform(claim) - progress->first_claim, byte = lane_number() * 16;
  if (index >= progress->count) {
    place->variant = END_OF_LIST;
  } else if (byte < sizeof(Tile)) {
    copy_part(ADDRESS_OF(place) + byte, (ulong)(progress->tiles + index) + byte, 16);
  }
}

// Returns once the tile's inputs are complete. Every tile calls it, and until then touches only constants.
// Claiming the next tile here hides the claim's latency, but keeps that tile from groups that might be idle.
INLINE void begin_own_accesses(Pipeline* pipeline) {
  const uint warp = get_local_id(0) / 32;
  const bool claims = warp == 1 && claims_at_once(pipeline->tile);
  const uint claim = claims ? claim_tile(pipeline->progress) : 0;
  if (warp == 0) {
    uint settled = pipeline->shared->settled;
    await_inputs(pipeline->progress, pipeline->tile, &settled);
    pipeline->shared->settled = settled;
  }
  sync_workers();
  if (claims) start_fetching_tile(pipeline->progress, claim, next_tile(pipeline->shared, pipeline->tile));
}
INLINE void end_own_accesses(Pipeline* pipeline) {}
// No warp polls until begin_own_accesses.
INLINE bool is_known_to_wait(const Pipeline* pipeline) { return false; }

// The start of the tile's layer, in local memory: each wait for a flag empties the cache, and a tile reads it often.
// All workers call it, before anything else that synchronises them.
INLINE __local const Layer* near_layer(const Pipeline* pipeline, __global const Layer* layer) {
  __local Shared* shared = pipeline->shared;
  if (shared->near_layer != pipeline->tile->layer) {
    if (get_local_id(0) < LAYER_START_BYTES / 16) shared->layer_start[get_local_id(0)] = ((__global const uint4*)layer)[get_local_id(0)];
    sync_workers();
    shared->near_layer = pipeline->tile->layer;
  }
  return (__local const Layer*)shared->layer_start;
}

// How many of the 16 bytes from a channel on lie inside a tensor.
INLINE uint bytes_from(__local const TensorMap* map, int channel, const int element_bytes) {
  return clamp(((int)map->extents[0] - channel) * element_bytes, 0, 16);
}

INLINE bool is_inside(__local const TensorMap* map, int3 pixel) { return all(as_uint3(pixel) < vload3(0, map->extents + 1)); }

// That of a channel of the first pixel, and how far on another pixel lies.
INLINE ulong address_of(__local const TensorMap* map, int origin, int channel, const int element_bytes) {
  return map->address + (long)origin * 16 + channel * element_bytes;
}
INLINE ulong distance_to(__local const TensorMap* map, int3 pixel) {
  return (uint)pixel.x * map->strides[0] + (uint)pixel.y * map->strides[1] + (uint)pixel.z * map->strides[2];
}

// The same in units of 16 bytes, which one word holds.
INLINE uint parts_to(__local const TensorMap* map, int3 pixel) {
  const uint3 parts = as_uint3(pixel) * convert_uint3(vload3(0, map->strides) / 16);
  return parts.x + parts.y + parts.z;
}
