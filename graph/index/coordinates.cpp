#include "graph/index/coordinates.hpp"

#include <algorithm>

namespace infer {

Condition conjunction(const Condition& first, const Condition& second) {
  Condition both;
  for (const Condition* condition : {&first, &second}) {
    for (const Bound& bound : *condition) {
      if (!bound.always_holds() && std::ranges::find(both, bound) == both.end()) both.push_back(bound);
    }
  }
  return both;
}

Condition inside(const Coordinates& position, std::span<const int64_t> shape) {
  Condition condition;
  for (size_t axis = 0; axis < shape.size(); ++axis) condition.push_back({position[axis], shape[axis]});
  return conjunction(condition, {});
}

Coordinates coordinates_of(std::span<const int64_t> shape) {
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

Index flatten(std::span<const Index> position, std::span<const int64_t> shape) {
  Index offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + position[axis];
  return offset;
}

Coordinates unflatten(const Index& offset, std::span<const int64_t> shape) {
  Coordinates position(shape.size());
  if (element_count(shape) == 0) return position;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    position[axis] = axis == 0 ? offset / stride : offset / stride % shape[axis];
  }
  return position;
}

Coordinates broadcast_position(std::span<const Index> position, std::span<const int64_t> operand) {
  Coordinates result(position.end() - std::ssize(operand), position.end());
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) result[axis] = 0;
  }
  return result;
}

}  // namespace infer
