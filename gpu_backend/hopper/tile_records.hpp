#pragma once

#include <array>
#include <cstdint>

// What the host writes for the tile machine, field for field as pipeline.cl and tensor_maps.cl read it.

namespace infer {

inline constexpr int kWorkers = 256;
inline constexpr int kPageBytes = 8192;
inline constexpr int kSourcePages = 10;
/// The bytes of a pixel that one step multiplies, and that one row of a box holds.
inline constexpr int kRowBytes = 128;
/// The columns of a page of weights, and of a result slot.
inline constexpr int kBlockColumns = 64;

/// One tile. A warp reads it with one load, a word for each lane.
struct TileRecord {
  int32_t variant = 0;  ///< The number of the function that the workers run.
  uint32_t layer = 0;
  uint32_t flag = 0;                     ///< Which flag says that it is done.
  uint32_t settled_layers = 0;           ///< It waits for all the layers before this one,
  std::array<uint32_t, 2> wait_first{};  ///< and for these runs of flags.
  std::array<uint32_t, 2> wait_count{};

  /// The first element of its result. A routine's tile has the items from `x` up to `y`.
  int32_t column = 0;
  int32_t x = 0;
  int32_t image = 0;
  int32_t y = 0;

  /// The leader loads a box for each chunk of 128 bytes, and each of so many taps, from this place on.
  int32_t source_byte = 0;
  int32_t source_x = 0;
  int32_t source_y = 0;
  uint32_t chunks = 0;
  uint32_t loads_across = 1;
  uint32_t loads_down = 1;
  uint32_t dilation_across = 1;
  uint32_t dilation_down = 1;
  uint32_t source_bytes = 0;  ///< Of one box.
  uint32_t result_bytes = 0;

  uint64_t weights = 0;  ///< The address of its first page.
  uint64_t vector = 0;  ///< That of the epilogue's operand with one float a column, if it has one.
  uint32_t steps = 0;

  /// The workers take so many taps from each box.
  uint16_t taps_across = 1;
  uint16_t taps_down = 1;
  uint16_t group_bytes = 0;    ///< From eight pixels of a box to the next eight.
  uint16_t tap_row_bytes = 0;  ///< From a pixel to the one below it.
  uint16_t box_width = 1;
  uint16_t box_images = 1;

  uint8_t column_blocks = 1;
  uint8_t has_other = 0;  ///< The copy engine fetches an operand that has the result's shape,
  uint8_t is_staged = 0;  ///< and stores the result.
  uint8_t is_eager = 0;   ///< The leader claims the next tile at once.
  uint8_t prefetches_weights = 0;
};
static_assert(sizeof(TileRecord) == 128);

/// A tensor and the boxes in which the copy engine moves it. The axes are a pixel's bytes, x, image and y.
struct alignas(128) MapRequest {
  uint64_t address = 0;
  std::array<uint64_t, 3> strides{};  ///< In bytes, for all but the first axis.
  std::array<uint32_t, 4> extents{};
  std::array<uint32_t, 4> box{};    ///< How much of each axis a box spans,
  std::array<uint32_t, 4> steps{};  ///< and how far apart the elements are that it takes.
  uint32_t element_type = 0;
  uint32_t is_used = 0;
};

struct LayerRecord {
  std::array<MapRequest, 3> maps;       ///< Source, result, other operand.
  std::array<uint64_t, 64> pointers{};  ///< The addresses of `out`, `in0`, `in1` and so on.
};
static_assert(sizeof(LayerRecord) == 896);

}  // namespace infer
