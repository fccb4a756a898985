#include "graph/builder/views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "graph/analysis/view_growth.hpp"
#include "graph/error.hpp"

namespace infer {

Value view(Value value, const Extents& shape, View view) {
  Builder& builder = value.builder();
  view.condition = conjunction(view.condition, {});
  view.fill = round_to(value.type(), view.condition.empty() ? 0.0 : view.fill);

  std::vector<int> absorbed;
  if (const View* inner = value.node().as<View>();
      inner != nullptr && (view.condition.empty() || inner->condition.empty() || inner->fill == view.fill) &&
      growth_through(*inner) * growth_through(view) <= kMostGrowth) {
    view = {.source = substitute(inner->source, view.source),
            .condition = conjunction(view.condition, substitute(inner->condition, view.source)),
            .fill = view.condition.empty() ? inner->fill : view.fill};
    absorbed = value.node().origins;
    value = value.input(0);
  }
  if (surely_same_shape(shape, value.shape()) && view.condition.empty() && view.source == coordinates_of(shape))
    return value;

  const Value result = builder.add(std::move(view), {value}, value.type(), shape);
  std::vector<int>& origins = builder.graph()[result.id()].origins;
  origins = merge_origins(origins, absorbed);
  return result;
}

Value reshape(Value value, const Extents& shape) {
  if (element_count(shape) != value.size()) {
    throw ModelError("cannot reshape {} to {}", to_string(value.shape()), to_string(shape));
  }
  if (const auto* constant = value.node().as<Constant>(); constant != nullptr && shape != value.shape()) {
    return value.builder().constant(constant->tensor.reshaped(shape));
  }
  return view(value, shape, {.source = unflatten(flatten(coordinates_of(shape), shape), value.shape())});
}

Value transpose(Value value, const std::vector<int>& order) {
  if (!std::ranges::is_permutation(order, std::views::iota(0, value.rank()))) {
    throw ModelError("({}) is no order of the axes of {}", fmt::join(order, ", "), to_string(value.shape()));
  }
  Extents shape(order.size());
  Coordinates source(order.size());
  for (int axis = 0; axis < value.rank(); ++axis) {
    shape[axis] = value.extent(order[axis]);
    source[order[axis]] = Index::variable(axis, shape[axis]);
  }
  return view(value, shape, {.source = source});
}

Value transposed(Value value) {
  if (value.rank() < 2) throw ModelError("{} has no two axes to swap", to_string(value.shape()));
  std::vector<int> order(value.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order.end()[-2]);
  return transpose(value, order);
}

Value broadcast(Value value, const Extents& shape) {
  if (broadcast_shapes(shape, value.shape()) != shape) {
    throw ModelError("cannot broadcast {} to {}", to_string(value.shape()), to_string(shape));
  }
  return view(value, shape, {.source = broadcast_position(coordinates_of(shape), value.shape())});
}

Value slice(Value value, int axis, Extent start, Extent count, int64_t step) {
  Extents shape = value.shape();
  const Extent extent = std::exchange(shape.at(axis), count);
  Coordinates source = coordinates_of(shape);
  source[axis] = source[axis] * step + start;
  if (const auto [low, high] = source[axis].reach(); count != 0 && (low < 0 || high >= extent)) {
    throw ModelError("{} elements from {} on do not lie within an extent of {}", count, start, extent);
  }
  const Value part = view(value, shape, {.source = source});
  if (step == 1 && part != value) value.builder().slices()[part.id()] = {value.id(), axis, start};
  return part;
}

std::optional<Value> joined_slices(Value first, Value second, int axis) {
  const std::map<ValueId, Builder::Slice>& slices = first.builder().slices();
  if (!slices.contains(first.id()) || !slices.contains(second.id())) return std::nullopt;
  const Builder::Slice one = slices.at(first.id());
  const Builder::Slice other = slices.at(second.id());
  if (one.whole != other.whole || one.axis != axis || other.axis != axis) return std::nullopt;

  const Value whole(first.builder(), one.whole);
  const Extent count = first.extent(axis) + second.extent(axis);
  if (surely_equal(one.start + first.extent(axis), other.start)) return slice(whole, axis, one.start, count);
  if (!surely_equal(count, whole.extent(axis)) || !surely_equal(other.start, 0) ||
      !surely_equal(one.start, second.extent(axis)) || !surely_less(0, count)) {
    return std::nullopt;
  }
  Coordinates source = coordinates_of(whole.shape());
  source[axis] = (source[axis] + one.start) % count;
  return view(whole, whole.shape(), {.source = source});
}

Value pad(Value value, const Extents& before, const Extents& after, Scalar fill) {
  Extents shape = value.shape();
  if (before.size() != shape.size() || after.size() != shape.size()) {
    throw ModelError("padding for {} axes does not suit {}", before.size(), to_string(shape));
  }
  Coordinates source;
  for (int axis = 0; axis < value.rank(); ++axis) {
    shape[axis] += before[axis] + after[axis];
    source.push_back(Index::variable(axis, shape[axis]) - before[axis]);
  }
  return view(value, shape, {source, inside(source, value.shape()), fill});
}

Value windows(Value value, const std::vector<Window>& slides, Scalar fill) {
  const int first = value.rank() - static_cast<int>(slides.size());
  if (first < 0) throw ModelError("a window of {} axes does not suit {}", slides.size(), to_string(value.shape()));
  Extents shape = value.shape();
  for (int axis = first; const Window& slide : slides) {
    shape[axis++] = slide.count;
    shape.push_back(slide.size);
  }
  const Coordinates position = coordinates_of(shape);
  Coordinates source(position.begin(), position.begin() + value.rank());
  for (int axis = first; const Window& slide : slides) {
    source[axis] = position[axis] * slide.stride + position[axis + slides.size()] * slide.dilation - slide.pad;
    ++axis;
  }
  return view(value, shape, {source, inside(source, value.shape()), fill});
}

}  // namespace infer
