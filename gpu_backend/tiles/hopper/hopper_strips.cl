// The workers' part of a tile of strips on Hopper. It loads as a product's tile does, with one stage and one slot a box.

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  __local const ProductTile* own = product_of(tile);
  const Entry weights = take_entry(&pipeline->weights, agreed(pages_for(own->stage_bytes)));
  const uint source_pages = agreed(own->box_bytes / PAGE_BYTES), boxes = agreed(tile->results.boxes);
  const uint columns = layer->columns;
  uint peak = 0;
#pragma unroll 1
  for (uint box = 0; box < boxes; ++box) {
    const Entry source = take_entry(&pipeline->sources, source_pages);
    await_stage(&pipeline->results, LOADED);
    __local const float2* vector = pipeline->shared->vectors[pipeline->results.slot] + OWN_PAIR;
    const float2 vectors[2] = {vector[0], vector[PAIRS]};
    const Place first = tile->results.first;
    const uint3 corner = (uint3)(first.x + box * tile->results.box_width, first.image, first.y);
#pragma unroll 1
    for (uint strip = FIRST_STRIP; strip * STRIP < own->rows; strip += TEAMS) {
      const uint3 start = OWN(start_of)(tile, strip);
      float2 sums[STRIP];
      OWN(sum_strip)(own, POINTER_TO(source.data), POINTER_TO(weights.data), start, sums);
      __local uint* words = (__local uint*)POINTER_TO(result_slot(pipeline)) + strip * STRIP * PAIRS + OWN_PAIR;
#pragma unroll
      for (int pixel = 0; pixel < STRIP; ++pixel) {
        words[pixel * PAIRS] = OWN(finish_pixel)(tile, sums[pixel], HAS_OTHER ? words[pixel * PAIRS] : 0, vectors,
                                                 corner + start + (uint3)(pixel, 0, 0), &peak, ARGUMENTS);
      }
    }
    // After the loop, this branch can cost all of the program's products their uniform registers.
    OWN(report_overflow)(tile, columns, peak, status);
    fence_engines_local();
    pass_results_on(pipeline);
    free_operands(source.empty, box + 1 == boxes ? weights.empty : 0);
  }
}
