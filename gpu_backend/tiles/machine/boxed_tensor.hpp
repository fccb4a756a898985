#pragma once

#include <array>
#include <functional>
#include <optional>

#include "gpu_backend/tiles/machine/tile_layer.hpp"

namespace infer {

/// The axes along which boxes lie, and two along which a tensor's origin moves. As variables of an Index, they have
/// these numbers.
enum BoxAxis { kChannel, kX, kImage, kY, kBatch, kBlock };

/// A number, or a range, for each axis of a box.
using BoxSize = std::array<int64_t, 4>;
using Box = std::array<Range, 4>;

/// A tensor as the copy engine sees it: strides along the axes of a box, and any origin for each batch.
struct BoxedTensor {
  ValueId value;
  Extents extents;
  Extents strides;  ///< In bytes.
  Index origin;     ///< In bytes, by batch and block.
  /// Unless this is 0, channels come in blocks of this many, each with an origin of its own.
  int64_t block = 0;
};

/// The position in a tensor for a place, which has the axes up to kBatch.
using Placing = std::function<Coordinates(const Coordinates& place)>;

/// `value` at the places within `extents`, if it is stored as `type` and so that the copy engine can follow it.
std::optional<BoxedTensor> box_up(const Graph& graph, ValueId value, DataType type, const Extents& extents,
                                  const Placing& position, int64_t block = 0);

/// A boxed tensor for one set of sizes.
class SizedTensor {
 public:
  SizedTensor(const BoxedTensor& tensor, SymbolValues values);

  /// For a Place.
  int32_t origin(int64_t batch) const;
  /// Makes it one of a layer's maps, for boxes of `row_bytes` of channels by `size` pixels, which lie `steps` apart.
  void map(TileSet& set, int which, const BoxSize& size, int64_t row_bytes = kRowBytes,
           const BoxSize& steps = {1, 1, 1, 1}) const;
  /// Widens the last tile's footprint by the part of a box that lies inside the tensor.
  void touch(TileSet& set, Box box, int64_t batch) const;

 private:
  int64_t bytes_to(int64_t batch, int64_t block) const;

  ValueId value_;
  Shape extents_;
  Shape strides_;
  Index origin_;
  Range origins_;
  int64_t block_;
};

}  // namespace infer
