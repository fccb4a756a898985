#pragma once

#include <optional>
#include <vector>

#include "graph/builder/builder.hpp"

// Tensor expressions that only rearrange elements. Each makes at most one View, and throws a ModelError when its
// arguments do not suit the operand. Axes are never negative.

namespace infer {

/// The general form: `view` is written in terms of `coordinates_of(shape)`. A view of a view becomes one view, unless
/// their fills differ, and a view that changes nothing is its operand.
Value view(Value value, const Extents& shape, View view);

Value reshape(Value value, const Extents& shape);
/// Axis n of the result is axis `order[n]` of the operand.
Value transpose(Value value, const std::vector<int>& order);
/// Swaps the last two axes.
Value transposed(Value value);
Value broadcast(Value value, const Extents& shape);
/// `count` elements along `axis`, from `start` on, `step` apart. A negative step runs backwards.
Value slice(Value value, int axis, Extent start, Extent count, int64_t step = 1);
/// Two slices of one value side by side, if they are neighbours in it or a rotation of it.
std::optional<Value> joined_slices(Value first, Value second, int axis);
/// Surrounds each axis with `fill`. A negative amount crops.
Value pad(Value value, const Extents& before, const Extents& after, Scalar fill);

/// How a window slides along one axis.
struct Window {
  int64_t size;
  Extent count;  ///< The number of places that it takes.
  int64_t stride = 1;
  int64_t dilation = 1;
  Extent pad = 0;  ///< How far before the data the first place starts.
};

/// Slides one window along each of the last axes: [..., space...] becomes [..., count..., size...], with `fill`
/// wherever a window hangs over the data.
Value windows(Value value, const std::vector<Window>& slides, Scalar fill);

}  // namespace infer
