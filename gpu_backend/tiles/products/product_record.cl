// A product's tile: one or more boxes side by side, each of up to 128 pixels. The host includes this file too.
typedef struct {
  Place source;  // Of its first load.
  uint batch;
  uint chunks;     // The pieces that a pixel's channels come in.
  uint stages;     // Of one box.
  uint row_bytes;  // In a source entry, from one row of steps to the next.
  int right_origin;  // Of a right operand that comes in boxes, or of the tile's first weights from its share of them.
  ushort stage_bytes;
  ushort second_channel;  // Unless it is 0, the channels from this one on come from RIGHT_MAP.
  ushort source_bytes;  // Of one load.
  ushort box_bytes;     // The room that it takes.
  ushort rows;          // The pixels of one box of its result.
  // For each chunk, a box is loaded at each of so many taps.
  ushort loads_across, loads_down, loads_deep;
  ushort dilation_across, dilation_down, dilation_deep;
  ushort steps_across, steps_down;  // The workers take so many from each source entry.
  ushort group_bytes;               // In a source entry, from eight pixels to the next eight; for strips, from line to line.
  ushort box_advance;               // Along the source's x, from one box to the next.
  // If other tiles' weights lie between its steps': how far apart they are and how long, in units of 256 bytes. Else 0.
  ushort step_pitch;
  uchar step_length;
  uchar halves;  // Of the workers, that have pixels.
  uchar box_images;
  uchar loads_in_entry;
  uchar chunk_channels;
  uchar right_form;
  uchar keeps_weights;  // They all fit in their ring, and are loaded once for all the boxes.
  uchar prefetches_weights;
} ProductTile;

// Constant weights are packed at load. A computed operand has its steps side by side in memory, or its columns.
// Twins are two packed matrices, whose steps take turns in their ring. A tail's follow the first product's.
enum { RIGHT_PACKED, RIGHT_BY_COLUMN, RIGHT_BY_STEP, RIGHT_TWINS, RIGHT_WITH_TAIL };
