// The sums of a product's tile on `mma.sync`: one or more boxes of pixels by WIDTH channels. A warp has ROW_BLOCKS of 16
// rows by 32 columns. In a small tile, DEPTH_WARPS have the same ones and share out each step's slices: a warp with fewer
// rows would load as many weights for less work.
//
// Only the source goes through local memory, in a ring of ENTRIES boxes of ENTRY_BYTES, with a barrier for ENTRIES_AT_ONCE.
// Weights are packed so that each
// lane loads its own, HELD_SLICES before it needs them. Besides what product_layer.cpp defines for any architecture, the
// host defines HAS_TAPS, unless each chunk is one load, HAS_WHOLE_PARTS, unless a pixel ends within 16 bytes,
// JOINS_BOXES, SOURCE_ELEMENT_BYTES, VECTORS and MULTIPLY.

#define OWN_SLICES (SLICES / DEPTH_WARPS)
#define HELD_STEPS (HELD_SLICES > OWN_SLICES ? HELD_SLICES / OWN_SLICES : 1)
#define DEPTH_WARP (get_local_id(0) / (WORKERS / DEPTH_WARPS) % DEPTH_WARPS)
#define FIRST_COLUMN (get_local_id(0) % WIDTH / 32 * 32)
#define FIRST_ROW (get_local_id(0) % (WORKERS / DEPTH_WARPS) / WIDTH * (ROW_BLOCKS * 16))
// Those warps also share out the epilogue. Each counts the blocks from its own on, by an exclusive or.
#define OWN_BLOCKS (ROW_BLOCKS > DEPTH_WARPS ? ROW_BLOCKS / DEPTH_WARPS : 1)
#define OWN_BLOCK (DEPTH_WARP * OWN_BLOCKS % ROW_BLOCKS)

typedef struct {
  Load load;
  ulong from;  // What this worker copies of each row, in the first chunk.
  int bytes;   // From there to the end of the channels.
  uint entry;  // The address of the next one to fill,
  uint read;   // and of the one that is being read.
} OWN(Source);

INLINE uint OWN(entry_after)(const Pipeline* pipeline, uint entry) {
  const uint first = ADDRESS_OF(pipeline->shared->ring);
  return entry == first + (ENTRIES - 1) * ENTRY_BYTES ? first : entry + ENTRY_BYTES;
}

INLINE void OWN(load_entry)(const Pipeline* pipeline, __local const Layer* near, OWN(Source) * source) {
  __local const ProductTile* own = product_of(pipeline->tile);
  Load* load = &source->load;
  if (load->box < (JOINS_BOXES ? pipeline->tile->results.boxes : 1)) {
    const uint done = load->chunk * (SLICES * 32);
    load_source(source->entry, load, source->from + done, source->bytes - done, ENTRY_BYTES / 128, SLICES * 2, HAS_WHOLE_PARTS);
    advance_load(own, load, HAS_TAPS);
    if (HAS_TAPS || (JOINS_BOXES && load->chunk == 0)) locate(own, near->maps + SOURCE_MAP, load);
  }
  END_BATCH();
  source->entry = OWN(entry_after)(pipeline, source->entry);
}

INLINE OWN(Source) OWN(first_source)(const Pipeline* pipeline, __local const Layer* near) {
  __local const ProductTile* own = product_of(pipeline->tile);
  __local const TensorMap* map = near->maps + SOURCE_MAP;
  const int channel = own->source.channel + get_local_id(0) % 8 * (16 / SOURCE_ELEMENT_BYTES);
  OWN(Source) source = {first_load(own, map), address_of(map, own->source.origin, channel, SOURCE_ELEMENT_BYTES),
                        ((int)map->extents[0] - channel) * SOURCE_ELEMENT_BYTES, ADDRESS_OF(pipeline->shared->ring),
                        ADDRESS_OF(pipeline->shared->ring) + (ENTRIES - 1) * ENTRY_BYTES};
  locate(own, map, &source.load);
  return source;
}

typedef struct {
  __global const uint4* step;  // This lane's first vector of the present one. A slice has two.
  uint4 held[HELD_SLICES][2];
} OWN(Weights);

// `slice` counts the warp's own from the present step on, and `steps` those that are left.
INLINE void OWN(take_slice)(OWN(Weights) * weights, const int slice, uint steps, uint4* held) {
  if (slice / OWN_SLICES >= steps) return;
  __global const uint4* from = weights->step + (slice / OWN_SLICES * SLICES + slice % OWN_SLICES) * 64;
  held[0] = from[0];
  held[1] = from[32];
}

// `columns` are the tile's that exist. A warp past those multiplies the first one's weights.
INLINE OWN(Weights) OWN(first_weights)(__local const Tile* tile, uint columns) {
  const uint steps = product_of(tile)->stages, column = FIRST_COLUMN < columns ? FIRST_COLUMN : 0;
  OWN(Weights) weights = {(__global const uint4*)tile->weights + column * 2 * SLICES * steps + DEPTH_WARP * OWN_SLICES * 64 + lane_number()};
#pragma unroll
  for (int slice = 0; slice < HELD_SLICES; ++slice) OWN(take_slice)(&weights, slice, steps, weights.held[slice]);
  return weights;
}

// `row` is the one that this lane names in the first block, and `pitch` how far on it lies in the next.
INLINE void OWN(step)(uint entry, uint row, uint pitch, OWN(Weights) * weights, const int first_held, uint steps,
                      SUMS() sums[ROW_BLOCKS][4][4]) {
  uint parts[ROW_BLOCKS];
#pragma unroll
  for (int block = 0; block < ROW_BLOCKS; ++block) {
    const uint own = row + (block ^ OWN_BLOCK) * pitch;
    parts[block] = entry + part_of_row(HAS_HALO ? min(own, ENTRY_BYTES / 128u - 1) : own, DEPTH_WARP * OWN_SLICES * 2 + lane_number() / 16);
  }
#pragma unroll
  for (int slice = 0; slice < OWN_SLICES; ++slice) {
    uint4* held = weights->held[(first_held + slice) % HELD_SLICES];
#pragma unroll
    for (int block = 0; block < ROW_BLOCKS; ++block) {
      uint left[4];
      load_matrices(parts[block] ^ slice * 32, left);
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        if (SOURCE_ELEMENT_BYTES == 4) left[word] = as_uint(round_to_tf32(as_float(left[word])));
      }
      MULTIPLY(sums[block][0], left, held[0].lo);
      MULTIPLY(sums[block][1], left, held[0].hi);
      MULTIPLY(sums[block][2], left, held[1].lo);
      MULTIPLY(sums[block][3], left, held[1].hi);
    }
    OWN(take_slice)(weights, slice + HELD_SLICES, steps, held);
  }
  weights->step += SLICES * 64;
}

INLINE void OWN(sum)(const Pipeline* pipeline, __local const Layer* near, OWN(Source) * source, OWN(Weights) * weights,
                     SUMS() sums[ROW_BLOCKS][4][4]) {
  __local const ProductTile* own = product_of(pipeline->tile);
  const uint line = HAS_HALO ? own->group_bytes / 128 : 8;  // From eight rows of the result to the next, in the source's.
  const uint first_row = (FIRST_ROW + lane_number() % 16) / 8 * line + lane_number() % 8;
  uint across = 0, down = 0;
#pragma unroll 1
  for (uint steps = own->stages;;) {
    // Only registers that the code names can wait for a load.
#pragma unroll
    for (int step = 0; step < HELD_STEPS; ++step) {
      if ((across | down) == 0 && step % ENTRIES_AT_ONCE == 0) {
        AWAIT_BATCHES_BUT(ENTRIES - 2 * ENTRIES_AT_ONCE);
        sync_workers();
#pragma unroll
        for (int entry = 0; entry < ENTRIES_AT_ONCE; ++entry) OWN(load_entry)(pipeline, near, source);
      }
      if ((across | down) == 0) source->read = ENTRIES_AT_ONCE == 1 ? source->entry : OWN(entry_after)(pipeline, source->read);
      const uint tap = HAS_HALO ? down * (own->row_bytes / 128) + across * (TAP_BYTES / 128) : 0;
      OWN(step)(source->read, first_row + tap, line * 2, weights, step * OWN_SLICES, steps, sums);
      if (--steps == 0) return;
      if (!HAS_HALO) continue;
      across = across + 1 == own->steps_across ? 0 : across + 1;
      down = across != 0 ? down : down + 1 == own->steps_down ? 0 : down + 1;
    }
  }
}

// Two warps that are `apart` swap halves of the blocks that they have left, or all if they have the same own block.
// The loops' bounds are literals, since NVIDIA's compiler otherwise leaves the sums in memory.
INLINE void OWN(swap_sums)(__local SUMS(4)* swapped, const int apart, SUMS() sums[ROW_BLOCKS][4][4]) {
  const int given = apart * OWN_BLOCKS % ROW_BLOCKS, blocks = given != 0 ? given : ROW_BLOCKS;
  sync_workers();
#pragma unroll
  for (int part = 0; part < ROW_BLOCKS * 4; ++part) {
    const SUMS()* own = sums[part / 4][part % 4];
    if (part / 4 < given || part / 4 >= given + blocks) continue;
    swapped[(part - given * 4) * WORKERS + get_local_id(0)] = (SUMS(4))(own[0], own[1], own[2], own[3]);
  }
  sync_workers();
#pragma unroll
  for (int part = 0; part < ROW_BLOCKS * 4; ++part) {
    if (part / 4 >= blocks) continue;
    const SUMS(4) other = swapped[part * WORKERS + (get_local_id(0) ^ apart * (WORKERS / DEPTH_WARPS))];
    SUMS()* own = sums[part / 4][part % 4];
    own[0] += other.s0;
    own[1] += other.s1;
    own[2] += other.s2;
    own[3] += other.s3;
  }
}

// Leaves each warp the whole sums of its own blocks.
INLINE void OWN(add_depths)(const Pipeline* pipeline, SUMS() sums[ROW_BLOCKS][4][4]) {
  if (DEPTH_WARPS == 4) OWN(swap_sums)(scratch_of(pipeline), 2, sums);
  if (DEPTH_WARPS >= 2) OWN(swap_sums)(scratch_of(pipeline), 1, sums);
}
