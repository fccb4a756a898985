#pragma once

#include <array>
#include <optional>

#include "gpu_backend/hopper/tile_layer.hpp"

namespace infer {

/// The axes along which the copy engine moves boxes. As variables of an Index, they have these numbers.
enum BoxAxis { kChannel, kX, kImage, kY };

/// A tensor as the copy engine sees it.
struct BoxedTensor {
  Element element;  ///< In terms of the box axes.
  Shape extents;
  std::vector<int64_t> strides;  ///< In bytes.
};

/// `value` at `position`, an expression of `coordinates_of(extents)`, if it is stored as `type` and so that the copy
/// engine can follow it.
std::optional<BoxedTensor> box_up(const Graph& graph, ValueId value, DataType type, const Shape& extents,
                                  const Coordinates& position);

/// For boxes of `row_bytes` of channels by `box` pixels, which lie `steps` apart.
TileLayer::Map map_of(const BoxedTensor& tensor, const Shape& box, const Shape& steps = {1, 1, 1, 1},
                      int64_t row_bytes = kRowBytes);

/// Widens a footprint by the part of `box` that lies inside the tensor.
void add_box(Footprint& footprint, const Graph& graph, const BoxedTensor& tensor, std::array<Range, 4> box);

}  // namespace infer
