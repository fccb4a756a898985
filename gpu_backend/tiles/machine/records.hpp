#pragma once

#include <cstdint>
#include <cstring>

namespace infer {

inline constexpr int kWorkers = 256;
/// The rows of a tile that each half of them has.
inline constexpr int64_t kHalfRows = 64;
/// The most bytes of a pixel that one step multiplies, and those that one row of a box holds.
inline constexpr int kRowBytes = 128;
/// What one instruction of the tensor cores multiplies of those.
inline constexpr int kSliceBytes = 32;
/// The columns of halves that fill a row.
inline constexpr int kBlockColumns = 64;
/// The unit of a Place's origin, and the alignment of all that the copy engine moves.
inline constexpr int kOriginBytes = 16;
/// It lies outside every tensor, where the copy engine reads zeros.
inline constexpr int kOriginOfZeros = -1;

/// The structures that the host and the device share. Each kind of tile adds its own.
namespace records {

// NOLINTBEGIN(readability-identifier-naming): OpenCL's names.
using uchar = uint8_t;
using ushort = uint16_t;
using uint = uint32_t;
using ulong = uint64_t;
// NOLINTEND(readability-identifier-naming)

#include "gpu_backend/tiles/machine/tile_records.cl"

}  // namespace records

/// For a tile that reads and writes global memory by itself: one slot without data.
inline constexpr records::Results kOwnAccesses{.box_width = 1, .boxes = 1, .slots = 1, .slot_columns = 1};

/// Gives a tile the record of its kind.
template <class Own>
void set_own(records::Tile& tile, const Own& own) {
  static_assert(sizeof own <= sizeof tile.own && alignof(Own) <= alignof(records::uint));
  std::memcpy(tile.own, &own, sizeof own);
}

}  // namespace infer
