#include "graph/index/coordinates.hpp"

#include <algorithm>

namespace infer {

bool Bound::always_holds() const {
  const auto [low, high] = index.reach();
  return low.range().low >= 0 && surely_less(high, extent);
}

bool Bound::never_holds() const {
  const auto [low, high] = index.reach();
  return high.range().high < 0 || surely_at_most(extent, low);
}

std::strong_ordering Bound::operator<=>(const Bound& other) const {
  const auto order = index <=> other.index;
  return order != 0 ? order : compare_forms(extent, other.extent);
}

Condition conjunction(const Condition& first, const Condition& second) {
  Condition both;
  for (const Condition* condition : {&first, &second}) {
    for (const Bound& bound : *condition) {
      if (!bound.always_holds() && std::ranges::find(both, bound) == both.end()) both.push_back(bound);
    }
  }
  return both;
}

Condition inside(const Coordinates& position, const Extents& shape) {
  Condition condition;
  for (size_t axis = 0; axis < shape.size(); ++axis) condition.push_back({position[axis], shape[axis]});
  return conjunction(condition, {});
}

Coordinates coordinates_of(const Extents& shape) {
  Coordinates position;
  for (int axis = 0; axis < std::ssize(shape); ++axis) position.push_back(Index::variable(axis, shape[axis]));
  return position;
}

Coordinates substitute(const Coordinates& position, const Coordinates& variables) {
  Coordinates result = position;
  for (Index& index : result) index = index.substitute(variables);
  return result;
}

Condition substitute(const Condition& condition, const Coordinates& variables) {
  Condition result = condition;
  for (Bound& bound : result) bound.index = bound.index.substitute(variables);
  return conjunction(result, {});
}

Index flatten(std::span<const Index> position, const Extents& shape) {
  Index offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + position[axis];
  return offset;
}

Coordinates unflatten(const Index& offset, const Extents& shape) {
  Coordinates position(shape.size());
  if (element_count(shape) == 0) return position;
  Extent stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    // A remainder by an open extent is slow, so where all the axes before it are 1, it is the one that overflows.
    const auto is_one = [](Extent extent) { return surely_equal(extent, 1); };
    if (shape[axis].is_open() ? std::ranges::all_of(std::span(shape).first(axis), is_one) : axis == 0) {
      position[axis] = offset / stride;
      break;
    }
    position[axis] = offset / stride % shape[axis];
  }
  return position;
}

Coordinates broadcast_position(std::span<const Index> position, const Extents& operand) {
  Coordinates result(position.end() - std::ssize(operand), position.end());
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) result[axis] = 0;
  }
  return result;
}

}  // namespace infer
