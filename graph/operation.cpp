#include "graph/operation.hpp"

#include <algorithm>

#include "graph/overloaded.hpp"

namespace infer {

std::string name_of(const Operation& operation) {
  using Name = std::string;
  return std::visit(Overloaded{
                        [](const Input&) -> Name { return "input"; },
                        [](const Constant&) -> Name { return "constant"; },
                        [](const Iota&) -> Name { return "iota"; },
                        [](const Map& map) { return Name(name_of(map.function)); },
                        [](const View&) -> Name { return "view"; },
                        [](const Reduce& reduce) { return "reduce_" + Name(name_of(reduce.function)); },
                        [](const Conv&) -> Name { return "conv"; },
                        [](const MatMul&) -> Name { return "matmul"; },
                        [](const Concat&) -> Name { return "concat"; },
                        [](const Gather&) -> Name { return "gather"; },
                        [](const Scatter&) -> Name { return "scatter"; },
                        [](const Cumulative& cumulative) { return "cumulative_" + Name(name_of(cumulative.function)); },
                        [](const Sort&) -> Name { return "sort"; },
                        [](const Forest&) -> Name { return "forest"; },
                        [](const Recurrence&) -> Name { return "recurrence"; },
                        [](const Reorder&) -> Name { return "reorder"; },
                    },
                    operation);
}

Scalar identity_of(const Reduce& reduce, DataType type) {
  switch (reduce.function) {
    case Function::Minimum: return highest(type);
    case Function::Maximum: return lowest(type);
    case Function::Multiply: return round_to(type, 1.0);
    default: return round_to(type, 0.0);
  }
}

Coordinates reduce_position(const Reduce& reduce, const Coordinates& position, const Coordinates& reduced) {
  Coordinates result = position;
  for (size_t which = 0; const int axis : reduce.axes) {
    if (!reduce.keep_axes) result.emplace(result.begin() + axis);
    result[axis] = reduced[which++];
  }
  return result;
}

Extents reduced_extents(const Reduce& reduce, const Extents& operand) {
  Extents extents(reduce.axes.size());
  std::ranges::transform(reduce.axes, extents.begin(), [&](int axis) { return operand[axis]; });
  return extents;
}

}  // namespace infer
