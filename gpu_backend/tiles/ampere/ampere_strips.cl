// A tile of strips where there is no copy engine: one box, which has the ring to itself, with its weights behind it.
// The host also defines VECTORS.

#define PARTS (WIDTH / 8)  // Of a pixel, with 16 bytes each.

INLINE void OWN(load_box)(uint to, __local const ProductTile* own, __local const TensorMap* map) {
  const uint part = get_local_id(0) % PARTS, width = map->box[1];
  const ulong from = address_of(map, own->source.origin, own->source.channel + part * 8, 2);
  const uint bytes = bytes_from(map, own->source.channel + part * 8, 2);
  const int3 corner = (int3)(own->source.x, own->source.image, own->source.y);
  if (get_local_id(0) >= WORKERS / PARTS * PARTS) return;
  for (uint row = get_local_id(0) / PARTS; row < own->source_bytes / (PARTS * 16); row += WORKERS / PARTS) {
    const int3 pixel = corner + pixel_of_row(row, width, own->box_images);
    const bool exists = is_inside(map, pixel);
    copy_part(to + (row * PARTS + part) * 16, from + (ulong)parts_to(map, pixel) * 16, exists ? bytes : 0);
  }
}

INLINE void OWN(work)(WORK_PARAMETERS) {
  __local const ProductTile* own = product_of(tile);
  __local const Layer* near = near_layer(pipeline, layer);
  const uint source = ADDRESS_OF(pipeline->shared->ring), weights = source + own->source_bytes;
  for (uint byte = get_local_id(0) * 16; byte < own->stage_bytes; byte += WORKERS * 16) copy_part(weights + byte, tile->weights + byte, 16);
  const int channel = tile->results.first.channel + OWN_PAIR * 2;
  float2 vectors[2] = {0};
#pragma unroll
  for (int which = 0; which < VECTORS; ++which) vectors[which] = ((__global const float2*)tile->vectors[which])[channel / 2];
  begin_own_accesses(pipeline);
  OWN(load_box)(source, own, near->maps + SOURCE_MAP);
  END_BATCH();
  DECLARE_POINTERS
  const ulong others = address_of(near->maps + OTHER_MAP, tile->results.other_origin, channel, 2);
  const ulong results = result_address(tile, layer, near, channel, 2), step = near->maps[RESULT_MAP].strides[0];
  const uint3 corner = (uint3)(tile->results.first.x, tile->results.first.image, tile->results.first.y);
  const uint3 ends = vload3(0, near->ends);
  const bool has_channels = channel < near->columns;
  AWAIT_BATCHES_BUT(0);
  sync_workers();

  uint peak = 0;
#pragma unroll 1
  for (uint strip = FIRST_STRIP; has_channels && strip * STRIP < own->rows; strip += TEAMS) {
    const uint3 start = OWN(start_of)(tile, strip), first = corner + start;
    if (any(first >= ends)) continue;
    const ulong to = results + distance_to(near->maps + RESULT_MAP, as_int3(first));
    float2 sums[STRIP];
    OWN(sum_strip)(own, POINTER_TO(source), POINTER_TO(weights), start, sums);
#pragma unroll
    for (int pixel = 0; pixel < STRIP; ++pixel) {
      const uint3 at = first + (uint3)(pixel, 0, 0);
      if (at.x >= ends.x) continue;
      const uint other = HAS_OTHER ? *(__global const uint*)(others + distance_to(near->maps + OTHER_MAP, as_int3(at))) : 0;
      const uint word = OWN(finish_pixel)(tile, sums[pixel], other, vectors, at, &peak, ARGUMENTS);
      if (IS_STAGED) *(__global uint*)(to + pixel * step) = word;
    }
  }
  OWN(report_overflow)(tile, near->columns, peak, status);
}
