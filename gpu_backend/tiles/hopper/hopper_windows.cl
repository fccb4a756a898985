// The workers' part of a convolution's tile that also does the max pooling or the filter after it. It follows
// hopper_sums.cl, and either hopper_pooling.cl or hopper_filter.cl.
//
// A box is 8 pixels wide and 16 high. Its results go into a slot as usual, but no further: the workers read them back,
// and store the results of the windows that end in the box. They carry its last columns on to the next box. A tile that
// starts inside the image has none to begin with, and leaves those windows to the tile before it, which overlaps it.
//
// The host defines OWN(store_windows), WINDOW_STRIDE, WINDOW_PAD_X and WINDOW_PAD_Y.

INLINE void OWN(work)(WORK_PARAMETERS) {
  DECLARE_POINTERS
  const uint first_row = first_row_of_warp(false);
  const Stages stages = stages_of(product_of(tile), first_row, 0);
  const bool keeps_weights = agreed(product_of(tile)->keeps_weights);
  const uint boxes = agreed(tile->results.boxes);
  const PageRing first_weights = pipeline->weights;
  const Place first = tile->results.first;
  const float4 numbers = vload4(0, layer->numbers);
  const uint columns = layer->columns, width = layer->ends[0], height = layer->ends[2];
  OWN(Windows) windows = OWN(start_windows)(first, layer, ARGUMENTS);

  uint box = 0;
  do {
    if (keeps_weights) pipeline->weights = first_weights;
    OwnRows own_rows = {.first_row = first_row, .columns = columns, .numbers = numbers};
    SUMS() sums[LANE_SUMS];
    CLEAR_SUMS(sums, LANE_SUMS);
    OWN(sum)(pipeline, &stages, !keeps_weights || box + 1 == boxes, sums, own_rows.moments);
    PIN_SUMS(sums, LANE_SUMS);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const uint x = first.x + box * 8 + lane_number() / 4, y = first.y + first_row / 8 + row;
      own_rows.pixels[row] = (uint4)(x, first.image, y, 0);
      own_rows.is_inside[row] = (x < width) & (y < height);
    }
#pragma unroll
    for (int column = 0; column < WIDTH; column += SLOT_COLUMNS) {
      OWN(finish_slot)(pipeline, sums, column, WIDTH, first.channel, &own_rows, ARGUMENTS);
      sync_workers();
      OWN(take_windows)(pipeline, &windows, column, first.channel, ARGUMENTS);
      pass_results_on(pipeline);
    }
    if (CHECKS_HALVES) report_overflows(tile, layer, box, &own_rows, status);
    OWN(end_box)(&windows, status);
  } while (++box < boxes);
}
