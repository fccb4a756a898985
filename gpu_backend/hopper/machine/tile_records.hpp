#pragma once

#include <array>
#include <cstdint>

// What the host writes for the tile machine, field for field as pipeline.cl and tensor_maps.cl read it.

namespace infer {

inline constexpr int kWorkers = 256;
inline constexpr int kPageBytes = 8192;
/// The ring has one more, unless long vectors take its room.
inline constexpr int kSourcePages = 9;
inline constexpr int kWeightPages = 12;
/// The bytes of a pixel that one step multiplies, and that one row of a box holds.
inline constexpr int kRowBytes = 128;
/// The columns of a page of weights, and the fewest of a result slot.
inline constexpr int kBlockColumns = 64;

/// One tile. A warp reads it with one load, a word for each lane.
struct alignas(16) TileRecord {
  int32_t variant = 0;  ///< The number of the function that the workers run.
  uint16_t layer = 0;
  uint16_t settled_layers = 0;  ///< It waits for all the layers before this one.
  uint32_t flag = 0;            ///< Which flag says that it is done.
  /// It also waits for these runs of flags.
  std::array<uint32_t, 2> wait_first{};
  std::array<uint32_t, 2> wait_count{};

  /// The first element of its result. A routine's tile has the items from `x` up to `y`.
  int32_t column = 0;
  int32_t x = 0;
  int32_t image = 0;
  int32_t y = 0;
  /// The first element of its source.
  int32_t source_channel = 0;
  int32_t source_x = 0;
  int32_t source_y = 0;

  uint32_t chunks = 0;        ///< The pieces of 128 bytes that a pixel's channels come in.
  uint32_t stages = 0;        ///< Of one box.
  uint16_t source_bytes = 0;  ///< Of one load.
  uint16_t rows = 0;          ///< The pixels of one box of its result.
  uint32_t row_bytes = 0;     ///< In a source entry, from one row of steps to the next.

  uint64_t weights = 0;  ///< The address of its first stage's weights.
  /// Those of the epilogue's operands with one word a column; 0 for none.
  std::array<uint64_t, 2> vectors{};

  /// For each chunk, the leader loads a box at each of so many taps.
  uint16_t loads_across = 1;
  uint16_t loads_down = 1;
  uint16_t dilation_across = 1;
  uint16_t dilation_down = 1;
  /// The workers take so many steps from each source entry.
  uint16_t steps_across = 1;
  uint16_t steps_down = 1;
  uint16_t group_bytes = 0;  ///< In a source entry, from eight pixels to the next eight.
  uint16_t box_advance = 0;  ///< Along the source's x, from one box to the next.
  uint16_t other_bytes =
      0;  ///< What the copy engine fetches into each result slot, of an operand with the result's shape.

  uint8_t box_width = 1;
  uint8_t box_images = 1;
  uint8_t boxes = 1;  ///< Side by side along x.
  uint8_t loads_in_entry = 1;
  uint8_t stage_kilobytes = 0;  ///< Of weights.
  uint8_t result_slots = 1;     ///< Of one box.
  uint8_t slot_columns = kBlockColumns;
  uint8_t keeps_weights = 0;  ///< They all fit in their ring, and are loaded once for all the boxes.
  uint8_t is_staged = 0;      ///< The copy engine stores the result.
  uint8_t is_eager = 0;       ///< The leader claims the next tile at once.
  uint8_t prefetches_weights = 0;
  uint8_t alternates_sources = 0;  ///< Every other load across is from the second source.
  uint8_t chunk_channels = 0;
};
static_assert(sizeof(TileRecord) == 128);

/// A tensor and the boxes in which the copy engine moves it. The axes are channel, x, image and y.
struct alignas(128) MapRequest {
  uint64_t address = 0;
  std::array<uint64_t, 3> strides{};  ///< In bytes, for all but the first axis.
  std::array<uint32_t, 4> extents{};
  std::array<uint32_t, 4> box{};    ///< How much of each axis a box spans,
  std::array<uint32_t, 4> steps{};  ///< and how far apart the elements are that it takes.
  uint32_t element_bytes = 0;       ///< 1 for bytes, 2 for f16, 4 for tf32, and 0 for no map.
};

struct LayerRecord {
  std::array<MapRequest, 4> maps;       ///< Two sources, result, other operand.
  std::array<uint64_t, 62> pointers{};  ///< The addresses of `out`, `in0`, `in1` and so on.
  std::array<float, 4> numbers{};  ///< Literals of the epilogue, so that layers with other scales share its function.
};
static_assert(sizeof(LayerRecord) == 1024);

}  // namespace infer
