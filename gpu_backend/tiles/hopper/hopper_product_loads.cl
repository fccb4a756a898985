// What all products' tiles share on Hopper: their loads, and where a worker finds itself in one.

// Moves a load on to its chunk's next tap, or to the next chunk's first. `tap` counts across, down and deep.
INLINE void next_tap(__local const ProductTile* own, uint3* tap, Place* place) {
  const bool ends_row = tap->x + 1 == own->loads_across;
  const bool ends_plane = ends_row & (tap->y + 1 == own->loads_down);
  const bool ends_chunk = ends_plane & (tap->z + 1 == own->loads_deep);
  const uint3 next = (uint3)(ends_row ? 0 : tap->x + 1, ends_plane ? 0 : tap->y + ends_row, ends_chunk ? 0 : tap->z + ends_plane);
  place->x += (next.x - tap->x) * own->dilation_across;
  place->y += (next.y - tap->y) * own->dilation_down;
  place->image += (next.z - tap->z) * own->dilation_deep;
  place->channel += ends_chunk ? own->chunk_channels : 0;
  *tap = next;
}

// The boxes, in each the chunks, and in each the taps. Small tiles go as fast as this one lane, so each instruction counts.
INLINE void product_load_sources(Leader* leader, Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer) {
  const ProductTile own = *product_of(tile);
  const uint pages = own.loads_in_entry * (own.box_bytes / PAGE_BYTES), bytes = own.loads_in_entry * own.source_bytes;
  const bool has_taps = own.loads_across * own.loads_down * own.loads_deep > 1, is_eager = tile->is_eager;
  const int end_channel = own.source.channel + own.chunks * own.chunk_channels;
  uint boxes = tile->results.boxes;
  uint3 tap = 0;
  Place place = own.source;
  Entry entry;
  // One of many waves would rather poll while the ring is still full.
  if (!is_eager && is_elected()) entry = claim_entry(&pipeline->sources, pages, bytes);
  sync_warp();
  if (!unblock(leader, pipeline, tile, true)) return;
  if (is_eager) entry = claim_entry(&pipeline->sources, pages, bytes);
  for (;; entry = claim_entry(&pipeline->sources, pages, bytes)) {
    const uint end = entry.data + pages * PAGE_BYTES;
    if (has_taps) {
#pragma unroll 1
      do {
        load_box(entry.data, layer->maps + SOURCE_MAP, place, entry.full);
        next_tap(product_of(tile), &tap, &place);
      } while ((entry.data += own.box_bytes) < end);
    } else if (own.second_channel == 0) {
#pragma unroll 1
      do {
        load_box(entry.data, layer->maps + SOURCE_MAP, place, entry.full);
        place.channel += own.chunk_channels;
      } while ((entry.data += own.box_bytes) < end);
    } else {
#pragma unroll 1
      do {
        const bool is_second = place.channel >= own.second_channel;
        Place in_part = place;
        in_part.channel -= is_second ? own.second_channel : 0;
        load_box(entry.data, layer->maps + (is_second ? RIGHT_MAP : SOURCE_MAP), in_part, entry.full);
        place.channel += own.chunk_channels;
      } while ((entry.data += own.box_bytes) < end);
    }
    const bool ends_box = place.channel == end_channel;
    place.channel = ends_box ? own.source.channel : place.channel;
    place.x += ends_box ? own.box_advance : 0;
    if ((boxes -= ends_box) == 0) return;
  }
}

// One stage of a computed right operand: for each step a box, or one for each 64 columns.
INLINE void load_right_boxes(const ProductTile own, uint stage, int column, __global const Layer* layer, Entry entry) {
  const uint step_bytes = own.stage_bytes / own.loads_in_entry;
#pragma unroll 1
  for (uint step = 0; step < own.loads_in_entry; ++step) {
    const int depth = (stage * own.loads_in_entry + step) * own.chunk_channels;
    const uint to = entry.data + step * step_bytes;
    if (own.right_form == RIGHT_BY_COLUMN) {
      load_box(to, layer->maps + RIGHT_MAP, (Place){depth, column, 0, 0, own.right_origin}, entry.full);
      continue;
    }
#pragma unroll 1
    for (uint block = 0; block < step_bytes / PAGE_BYTES; ++block) {
      load_box(to + block * PAGE_BYTES, layer->maps + RIGHT_MAP, (Place){column + block * 64, depth, 0, 0, own.right_origin},
               entry.full);
    }
  }
}

INLINE void load_tail(Pipeline* pipeline, ulong first_weights, __global const Layer* layer) {
  const uint bytes = layer->tail_bytes;
  ulong from = first_weights + layer->to_second_weights;
#pragma unroll 1
  for (uint parts = layer->tail_parts; parts > 0; --parts, from += bytes) {
    const Entry entry = claim_entry(&pipeline->weights, pages_for(bytes), bytes);
    copy_bytes(entry.data, from, bytes, entry.full);
  }
}

// Packed weights lie in memory as they will in their ring, but for other tiles' between its steps if it has a pitch.
INLINE void product_load_weights(Pipeline* pipeline, __local const Tile* tile, __global const Layer* layer) {
  const ProductTile own = *product_of(tile);
  const ulong weights = tile->weights;
  const int column = tile->results.first.channel;
  const bool has_twin = own.right_form == RIGHT_TWINS, has_tail = own.right_form == RIGHT_WITH_TAIL;
  const bool is_packed = has_twin || has_tail || own.right_form == RIGHT_PACKED;
  if (!is_packed) await_stage(&pipeline->queue, UNBLOCKED);
  const ulong to_twin = has_twin ? layer->to_second_weights : 0;
  for (uint twin = 0; own.prefetches_weights && twin <= has_twin; ++twin) {
    prefetch_bytes(weights + twin * to_twin, own.stages * own.stage_bytes >> has_twin);
  }
  const uint bytes = own.step_pitch != 0 ? own.step_length * 256 : own.stage_bytes;
  const uint pitch = own.step_pitch != 0 ? own.step_pitch * 256 : own.stage_bytes;
  for (uint boxes = own.keeps_weights ? 1 : tile->results.boxes; boxes > 0; --boxes) {
    ulong from = weights + own.right_origin * 16l;
#pragma unroll 1
    for (uint stage = 0; stage < own.stages; ++stage) {
      const Entry entry = claim_entry(&pipeline->weights, pages_for(own.stage_bytes), own.stage_bytes);
      if (is_packed) {
#pragma unroll 1
        for (uint to = entry.data; to < entry.data + own.stage_bytes; to += bytes, from += pitch) {
          copy_bytes(to, from, bytes, entry.full);
          if (has_twin) copy_bytes(to += bytes, from + to_twin, bytes, entry.full);
        }
      } else {
        load_right_boxes(own, stage, column, layer, entry);
      }
    }
    if (has_tail) load_tail(pipeline, weights, layer);
  }
}

INLINE void product_idle(Pipeline* pipeline, __local const Tile* tile) {
  __local const ProductTile* own = product_of(tile);
  const uint loads = own->chunks * own->loads_deep * own->loads_down * own->loads_across;
  const uint stages = agreed(own->stages), stages_in_entry = agreed(own->stages / (loads / own->loads_in_entry));
  const uint source_pages = agreed(own->loads_in_entry * (own->box_bytes / PAGE_BYTES));
  const uint weight_pages = agreed(pages_for(own->stage_bytes));
  const uint boxes = agreed(tile->results.boxes), slots = agreed(tile->results.slots);
  const uint boxes_with_weights = agreed(own->keeps_weights ? 1 : boxes);
#pragma unroll 1
  for (uint box = 0; box < boxes; ++box) {
#pragma unroll 1
    for (uint stage = 0, entry_end = 0; stage < stages; ++stage) {
      if (box < boxes_with_weights) free_operands(0, take_entry(&pipeline->weights, weight_pages).empty);
      if (stage != entry_end) continue;
      free_operands(take_entry(&pipeline->sources, source_pages).empty, 0);
      entry_end += stages_in_entry;
    }
    pass_slots_on(pipeline, slots);
  }
}

// What a worker's main loop needs of a tile. Moving addresses into uniform registers anew for each instruction would
// take longer than the instruction.
typedef struct {
  uint count, steps_across, steps_down;
  uint group_bytes, row_bytes;
  uint own_rows, own_columns;  // In bytes from the start of an entry.
} Stages;

INLINE Stages stages_of(__local const ProductTile* own, uint first_row, uint own_columns) {
  const Stages stages = {agreed(own->stages),      agreed(own->steps_across), agreed(own->steps_down),
                         agreed(own->group_bytes), agreed(own->row_bytes),    agreed(first_row / 64 * 8 * own->group_bytes),
                         own_columns};
  return stages;
}

// The x, image, y and batch of a box's row. A row past the box gets no valid x.
INLINE uint4 pixel_of(__local const Tile* tile, uint box, uint row) {
  __local const ProductTile* own = product_of(tile);
  const uint width = tile->results.box_width;
  const uint line = small_quotient(row, width), y = small_quotient(line, own->box_images);
  const uint x = row < own->rows ? tile->results.first.x + box * width + (row - line * width) : INT_MAX;
  return (uint4)(x, tile->results.first.image + (line - y * own->box_images), tile->results.first.y + y, own->batch);
}

// What an epilogue knows and gathers of the two rows whose sums a lane holds.
typedef struct {
  uint first_row;  // Of its warp.
  uint4 pixels[2];
  bool is_inside[2];   // Only a tile with windows knows this.
  uint rows, columns;  // Of the layer's result.
  float4 numbers;
  float2 moments[2];         // Those that a norm in the epilogue takes.
  float2 result_moments[2];  // This lane's share.
  uint peaks[2];
} OwnRows;

INLINE uint own_row(const OwnRows* own, int which) { return own->first_row + lane_number() / 4 + which * 8; }

// Rows that hang over the result hold whatever was in memory, so only the others count.
INLINE void report_overflows(__local const Tile* tile, __global const Layer* layer, uint box, const OwnRows* own,
                             __global uint* status) {
  const uint* peaks = own->peaks;
  if (!has_infinite_half(peak_of_halves(peaks[0], peaks[1]))) return;
#pragma unroll 1
  for (uint row = 0; row < 2; ++row) {
    const bool is_inside = all(pixel_of(tile, box, own_row(own, row)).s012 < vload3(0, layer->ends));
    if (is_inside && has_infinite_half(row == 0 ? peaks[0] : peaks[1])) set_status(status, STATUS_OVERFLOW);
  }
}
