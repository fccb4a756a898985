#include "importer/operators/notation.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace infer {

Value log_softmax(Value x, int axis) {
  const Value shifted = x - reduce(Function::Maximum, x, {axis}, true);
  return shifted - log(sum(exp(shifted), {axis}, true));
}

Value filled(Builder& builder, DataType type, const Extents& shape, Scalar fill) {
  return broadcast(builder.scalar(type, fill), shape);
}

Value positions(Builder& builder, const Extents& shape, int axis) {
  const Extent extent = shape.at(axis);
  Extents line(shape.size() - axis, 1);
  line[0] = extent;
  return iota(builder, line, Index::variable(0, extent));
}

Value vector_of(Builder& builder, DataType type, const std::vector<double>& numbers) {
  return builder.constant(Tensor::generate(type, {std::ssize(numbers)}, [&](int64_t at) { return numbers[at]; }));
}

std::vector<int> axis_range(int first, int last) {
  std::vector<int> axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Extents extents(Value value, int first, int last) {
  const Extents shape = value.shape();
  if (first < 0 || first > last || last > value.rank()) throw ModelError("{} has too few axes", to_string(shape));
  return {shape.begin() + first, shape.begin() + last};
}

Value reshape_axes(Value value, int first, int last, const Extents& replacement) {
  Extents shape = extents(value, 0, first);
  std::ranges::copy(replacement, std::back_inserter(shape));
  std::ranges::copy(extents(value, last, value.rank()), std::back_inserter(shape));
  return reshape(value, shape);
}

Value merge_axes(Value value, int first, int last) {
  return reshape_axes(value, first, last, {element_count(extents(value, first, last))});
}

Value insert_axis(Value value, int axis) { return reshape_axes(value, axis, axis, {1}); }

Value append_axes(Value value, int count) {
  return reshape_axes(value, value.rank(), value.rank(), Extents(std::max(count, 0), 1));
}

Value move_axis(Value value, int from, int to) {
  if (std::min(from, to) < 0 || std::max(from, to) >= value.rank())
    throw ModelError("{} has too few axes", to_string(value.shape()));
  std::vector<int> order = axis_range(0, value.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(value, order);
}

Value pick(Value value, int axis, Extent index) {
  return reshape_axes(slice(value, axis, index, 1), axis, axis + 1, {});
}

Value flip(Value value, int axis) { return slice(value, axis, value.extent(axis) - 1, value.extent(axis), -1); }

Value pad_axis(Value value, int axis, Extent before, Extent after, Scalar fill) {
  Extents befores(value.rank());
  Extents afters(value.rank());
  befores.at(axis) = before;
  afters.at(axis) = after;
  return pad(value, befores, afters, fill);
}

Value repeat_each(Value value, int axis, int64_t repeats, Extent extent) {
  if (value.extent(axis) != ceil_div(extent, repeats)) {
    throw ModelError("{} in blocks of {} does not make an extent of {}", to_string(value.shape()), repeats, extent);
  }
  Extents shape = value.shape();
  shape[axis] = extent;
  Coordinates source = coordinates_of(shape);
  source[axis] = source[axis] / repeats;
  return view(value, shape, {.source = source});
}

Value stack(std::vector<Value> parts, int axis) {
  for (Value& part : parts) part = insert_axis(part, axis);
  return concat(parts, axis);
}

Value pick_step(Value value, int axis, int64_t step) {
  Extents shape = value.shape();
  shape.erase(shape.begin() + axis);
  // A constant of one element would become a literal in the kernel, so the index is repeated along the shortest axis.
  Extents repeats(shape.size(), 1);
  const auto shortest = std::ranges::min_element(
      shape, {}, [](Extent extent) { return std::tuple(extent < 2, extent.is_open(), extent.typical()); });
  if (shortest == shape.end() || value.node().is_constant) return pick(value, axis, step);
  repeats[shortest - shape.begin()] = *shortest;
  const Coordinates position = coordinates_of(shape);
  std::vector<std::optional<Index>> source(position.begin(), position.end());
  source.emplace(source.begin() + axis);
  return gather(value, shape, source, {filled(value.builder(), DataType::I64, repeats, step)});
}

Value pick_step(Value value, int axis, Value counter) {
  const auto* step = counter.node().as<Constant>();
  return step != nullptr ? pick_step(value, axis, to_integer(step->tensor.at(0))) : take(value, axis, counter);
}

Value wrap_indices(Value indices, Extent extent) {
  if (is_float(indices.type())) throw ModelError("indices must be integers, not {}", name_of(indices.type()));
  indices = cast(indices, DataType::I64);
  return where(less(indices, 0), indices + extent, indices);
}

Value take(Value data, int axis, Value indices) {
  const int after = data.rank() - axis - 1;
  Extents shape = extents(data, 0, axis);
  std::ranges::copy(indices.shape(), std::back_inserter(shape));
  std::ranges::copy(extents(data, axis + 1, data.rank()), std::back_inserter(shape));
  const Coordinates position = coordinates_of(shape);
  std::vector<std::optional<Index>> source(position.begin(), position.begin() + axis);
  source.emplace_back();
  source.insert(source.end(), position.end() - after, position.end());
  return gather(data, shape, source, {append_axes(indices, after)});
}

Value take_along(Value data, int axis, Value indices) {
  const Coordinates position = coordinates_of(indices.shape());
  std::vector<std::optional<Index>> source(position.begin(), position.end());
  source.at(axis).reset();
  for (const int other : axis_range(0, indices.rank())) {
    if (other != axis && indices.extent(other) > data.extent(other)) {
      throw ModelError("the indices {} reach outside the data {}", to_string(indices.shape()), to_string(data.shape()));
    }
  }
  return gather(data, indices.shape(), source, {indices});
}

}  // namespace infer
