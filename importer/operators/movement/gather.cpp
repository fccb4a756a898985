#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// The slice that constant indices amount to, if they are evenly spaced.
std::optional<Value> as_slice(Value data, int axis, Value indices) {
  const auto* constant = indices.node().as<Constant>();
  const std::optional<Extents> known = constant != nullptr ? Extents(constant->tensor.integers()) : indices.sizes();
  if (!known || known->empty()) return std::nullopt;
  const Extents& list = *known;
  const Extent extent = data.extent(axis);
  for (const Extent index : list) {
    if (index < 0 || index >= extent)
      throw ModelError("the index {} lies outside an extent of {}", index < 0 ? index - extent : index, extent);
  }
  const Extent step = list.size() > 1 ? list[1] - list[0] : Extent(1);
  const auto is_uneven = [&](Extent one, Extent next) { return !surely_equal(next - one, step); };
  if (step.is_open() || std::ranges::adjacent_find(list, is_uneven) != list.end()) return std::nullopt;
  return reshape_axes(slice(data, axis, list[0], std::ssize(list), step), axis, axis + 1, indices.shape());
}

Value onnx_gather(const OnnxNode& node) {
  const Value data = node.input(0);
  const int axis = node.axis(data.rank(), 0);
  const Value indices = wrap_indices(node.input(1), data.extent(axis));
  const std::optional<Value> sliced = as_slice(data, axis, indices);
  return sliced ? *sliced : take(data, axis, indices);
}

Value gather_elements(const OnnxNode& node) {
  const Value data = node.input(0);
  const int axis = node.axis(data.rank(), 0);
  return take_along(data, axis, wrap_indices(node.input(1, data.rank()), data.extent(axis)));
}

Value gather_nd(const OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int last = indices.rank() - 1;
  const auto batch_axes = static_cast<int>(bounded(node.integer("batch_dims", 0), "batch_dims", 0));
  if (batch_axes > last || extents(data, 0, batch_axes) != extents(indices, 0, batch_axes) ||
      indices.extent(-1) > data.rank() - batch_axes) {
    throw ModelError("the indices {} do not suit the data {}", to_string(indices.shape()), to_string(data.shape()));
  }
  const int first_kept = batch_axes + static_cast<int>(indices.extent(-1));
  Extents shape = extents(indices, 0, last);
  std::ranges::copy(extents(data, first_kept, data.rank()), std::back_inserter(shape));

  const Coordinates position = coordinates_of(shape);
  std::vector<std::optional<Index>> source(position.begin(), position.begin() + batch_axes);
  std::vector<Value> coordinates;
  for (const int axis : axis_range(batch_axes, first_kept)) {
    source.emplace_back();
    coordinates.push_back(
        append_axes(wrap_indices(pick(indices, last, axis - batch_axes), data.extent(axis)), data.rank() - first_kept));
  }
  source.insert(source.end(), position.begin() + last, position.end());
  return gather(data, shape, source, coordinates);
}

Value reverse_sequence(const OnnxNode& node) {
  const Value x = node.input(0);
  const int time = resolve_axis(node.integer("time_axis", 0), x.rank());
  const int batch = resolve_axis(node.integer("batch_axis", 1), x.rank());
  const Value lengths = append_axes(node.input(1, 1), x.rank() - 1 - batch);
  const Value step = positions(node.builder(), x.shape(), time);
  return take_along(x, time, broadcast(where(less(step, lengths), lengths - 1 - step, step), x.shape()));
}

}  // namespace

OperatorTable gather_operators() {
  return {
      {"Gather", onnx_gather, {2, "axis"}},
      {"GatherElements", gather_elements, {2, "axis"}},
      {"GatherND", gather_nd, {2, "batch_dims"}},
      {"ReverseSequence", reverse_sequence, {2, "batch_axis time_axis"}},
  };
}

}  // namespace infer
