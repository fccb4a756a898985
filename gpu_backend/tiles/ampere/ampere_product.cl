// The sums of a product's tile on `mma.sync`: one or more boxes of pixels by WIDTH channels. A warp has ROW_BLOCKS of 16
// rows by 32 columns. In a small tile, DEPTH_WARPS have the same ones and share out each step's slices: a warp with fewer
// rows would load as many weights for less work.
//
// Only the source goes through local memory, in a ring of ENTRIES boxes of ENTRY_BYTES. One barrier serves
// ENTRIES_AT_ONCE. Weights are packed so that each lane loads its own, HELD_SLICES before it needs them. A stage is the
// STAGE_ACROSS x STAGE_DOWN steps of one turn of the loop.
//
// Besides what product_layer.cpp defines for any architecture, the host defines HAS_TAPS, unless each chunk is one load,
// HAS_WHOLE_PARTS, unless a pixel ends within 16 bytes, JOINS_BOXES, SOURCE_ELEMENT_BYTES, VECTORS and MULTIPLY.

#define OWN_SLICES (SLICES / DEPTH_WARPS)
#define STAGE_STEPS (STAGE_ACROSS * STAGE_DOWN)
#define DEPTH_WARP (get_local_id(0) / WIDTH % DEPTH_WARPS)
#define FIRST_COLUMN (get_local_id(0) % WIDTH / 32 * 32)
#define FIRST_ROW (get_local_id(0) / (WIDTH * DEPTH_WARPS) * (ROW_BLOCKS * 16))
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
  const bool is_wanted = load->box < (JOINS_BOXES ? pipeline->tile->results.boxes : 1);
  const uint done = load->chunk * (SLICES * 32);
  load_source(is_wanted & (get_local_id(0) % 8 < SLICES * 2), source->entry, load, source->from + done, source->bytes - done,
              ENTRY_BYTES / 128, HAS_WHOLE_PARTS);
  END_BATCH();
  advance_load(own, load, HAS_TAPS);
  if (HAS_TAPS || JOINS_BOXES) locate(own, near->maps + SOURCE_MAP, load);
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
  __global const uint4* stage;  // This lane's first vector of the present one. A slice has two.
  uint4 held[HELD_SLICES][2];
} OWN(Weights);

// `slice` counts the warp's own from the start of the present stage.
INLINE void OWN(take_slice)(bool exists, OWN(Weights) * weights, const int slice) {
  __global const uint4* from = weights->stage + (slice / OWN_SLICES * SLICES + slice % OWN_SLICES) * 64;
  load_if(exists, from, &weights->held[slice % HELD_SLICES][0]);
  load_if(exists, from + 32, &weights->held[slice % HELD_SLICES][1]);
}

// `columns` are the tile's that exist. A warp past those multiplies the first one's weights.
INLINE OWN(Weights) OWN(first_weights)(__local const Tile* tile, uint columns) {
  const uint slices = product_of(tile)->stages * (STAGE_STEPS * SLICES), column = FIRST_COLUMN < columns ? FIRST_COLUMN : 0;
  OWN(Weights) weights = {(__global const uint4*)tile->weights + (column * 2 * slices + DEPTH_WARP * OWN_SLICES * 64 + lane_number())};
#pragma unroll
  for (int slice = 0; slice < HELD_SLICES; ++slice) OWN(take_slice)(true, &weights, slice);
  return weights;
}

// `row` is the one that this lane names in the first block, and `pitch` how far on it lies in the next.
INLINE void OWN(step)(uint entry, uint row, uint pitch, OWN(Weights) * weights, const int step, bool has_next_stage,
                      SUMS() sums[ROW_BLOCKS][4][4]) {
  uint parts[ROW_BLOCKS];
#pragma unroll
  for (int block = 0; block < ROW_BLOCKS; ++block) {
    const uint own = row + (block ^ OWN_BLOCK) * pitch;
    parts[block] = entry + part_of_row(HAS_HALO ? min(own, ENTRY_BYTES / 128u - 1) : own, DEPTH_WARP * OWN_SLICES * 2 + lane_number() / 16);
  }
#pragma unroll
  for (int slice = 0; slice < OWN_SLICES; ++slice) {
    const int later = step * OWN_SLICES + slice + HELD_SLICES;
    const uint4* held = weights->held[later % HELD_SLICES];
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
    OWN(take_slice)(later < STAGE_STEPS * OWN_SLICES || has_next_stage, weights, later);
  }
}

INLINE void OWN(await_entries)(const Pipeline* pipeline, __local const Layer* near, OWN(Source) * source) {
  AWAIT_BATCHES_BUT(ENTRIES - 2 * ENTRIES_AT_ONCE);
  sync_workers();
#pragma unroll
  for (int entry = 0; entry < ENTRIES_AT_ONCE; ++entry) OWN(load_entry)(pipeline, near, source);
}

INLINE void OWN(sum)(const Pipeline* pipeline, __local const Layer* near, OWN(Source) * source, OWN(Weights) * weights,
                     SUMS() sums[ROW_BLOCKS][4][4]) {
  __local const ProductTile* own = product_of(pipeline->tile);
  const uint line = HAS_HALO ? own->group_bytes / 128 : 8;  // From eight rows of the result to the next, in the source's.
  const uint first_row = (FIRST_ROW + lane_number() % 16) / 8 * line + lane_number() % 8;
  uint across = 0, down = 0, stages = own->stages;
#pragma unroll 1
  do {
#pragma unroll
    for (int step = 0; step < STAGE_STEPS; ++step) {
      if (HAS_HALO ? step == 0 && (across | down) == 0 : step % ENTRIES_AT_ONCE == 0) OWN(await_entries)(pipeline, near, source);
      if (!HAS_HALO) source->read = OWN(entry_after)(pipeline, source->read);
      const uint tap = (down + step / STAGE_ACROSS) * (own->row_bytes / 128) + (across + step % STAGE_ACROSS) * (TAP_BYTES / 128);
      OWN(step)(ENTRIES_AT_ONCE == 1 ? source->entry : source->read, HAS_HALO ? recomputed(first_row) + tap : first_row, line * 2, weights, step, stages > 1, sums);
    }
    weights->stage += STAGE_STEPS * SLICES * 64;
    if (!HAS_HALO) continue;
    across = across + STAGE_ACROSS == own->steps_across ? 0 : across + STAGE_ACROSS;
    down = across != 0 ? down : down + STAGE_DOWN == own->steps_down ? 0 : down + STAGE_DOWN;
  } while (--stages > 0);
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
    const SUMS(4) other = swapped[part * WORKERS + (get_local_id(0) ^ apart * WIDTH)];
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
