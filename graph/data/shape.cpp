#include "graph/data/shape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/error.hpp"

namespace infer {

int64_t element_count(std::span<const int64_t> shape) {
  if (shape.size() > kMostTensorAxes)
    throw ModelError("a tensor has {} axes, and the limit is {}", shape.size(), kMostTensorAxes);
  int64_t count = 1;
  // Strides come from the other extents even where one is 0, so their product has to be in range too.
  bool is_empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) throw ModelError("the shape {} has a negative extent", fmt::join(shape, "x"));
    is_empty |= extent == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > kMostTensorElements) {
      throw ModelError("the shape {} has too many elements", fmt::join(shape, "x"));
    }
  }
  return is_empty ? 0 : count;
}

bool next_position(std::span<int64_t> position, std::span<const int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

std::string to_string(const Shape& shape) { return shape.empty() ? "scalar" : fmt::to_string(fmt::join(shape, "x")); }

}  // namespace infer
