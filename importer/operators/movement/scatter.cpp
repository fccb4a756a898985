#include <algorithm>
#include <iterator>

#include "graph/analysis/positions.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

std::optional<Function> combination(const OnnxNode& node) {
  const std::string_view name = node.choice("reduction");
  if (name == "none") return std::nullopt;
  if (name == "add") return Function::Add;
  if (name == "mul") return Function::Multiply;
  return name == "min" ? Function::Minimum : Function::Maximum;
}

Value scatter_elements(const OnnxNode& node) {
  const Value data = node.input(0);
  const int axis = node.axis(data.rank(), 0);
  const Value indices = wrap_indices(node.input(1, data.rank()), data.extent(axis));
  // The updates may cover only a corner of the other axes.
  Value corner = data;
  Extents rest(data.rank());
  for (const int other : axis_range(0, data.rank())) {
    if (other != axis) corner = slice(corner, other, 0, indices.extent(other));
    rest[other] = data.extent(other) - corner.extent(other);
  }
  const Value written = scatter(corner, indices, node.input(2), {axis, combination(node)});
  if (corner == data) return written;
  const auto padded = [&](Value x) { return pad(x, Extents(data.rank()), rest, 0.0); };
  return where(padded(filled(node.builder(), DataType::Bool, corner.shape(), 1.0)), padded(written), data);
}

/// For indices that count through a box of the data, as those of PyTorch's assignment to a slice do: the view that
/// shows each update at its place in the data.
std::optional<View> updates_in_box(Value data, Value indices, int depth) {
  const Extents counts = extents(indices, 0, indices.rank() - 1);
  const Coordinates update = coordinates_of(counts);
  const Coordinates place = coordinates_of(data.shape());
  View shown{.source = Coordinates(counts.size()), .fill = 0.0};
  std::vector<bool> is_placed(counts.size());
  for (const int axis : axis_range(0, depth)) {
    Coordinates element = update;
    element.emplace_back(axis);
    const std::optional<Index> index = as_index(data.builder().graph(), indices.id(), element);
    const std::optional<Extents> steps = index ? index->strides(static_cast<int>(counts.size())) : std::nullopt;
    if (!steps || index->terms().size() > 1) return std::nullopt;
    const auto [low, high] = index->reach();
    if (low < -data.extent(axis) || high >= (low < 0 ? Extent(0) : data.extent(axis))) return std::nullopt;
    const Index distance = place[axis] - index->constant_part() - (low < 0 ? data.extent(axis) : Extent(0));
    if (index->is_constant()) {
      shown.condition.push_back({distance, 1});
      continue;
    }
    const auto& [step, counter] = index->terms()[0];
    if (step.is_open() || step < 0 || is_placed[counter->number]) return std::nullopt;
    is_placed[counter->number] = true;
    shown.source[counter->number] = distance / step;
    shown.condition.insert(shown.condition.end(), {{distance / step, counts[counter->number]}, {distance % step, 1}});
  }
  // Otherwise several updates go to one place.
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (!is_placed[axis] && !surely_equal(counts[axis], 1)) return std::nullopt;
  }
  shown.source.insert(shown.source.end(), place.begin() + depth, place.end());
  return shown;
}

/// As maps, which fuse with their neighbours.
std::optional<Value> assigned_to_box(const OnnxNode& node, int depth) {
  const Value data = node.input(0);
  const Value updates = node.input(2);
  Extents shape = extents(node.input(1), 0, node.input(1).rank() - 1);
  std::ranges::copy(extents(data, depth, data.rank()), std::back_inserter(shape));
  if (updates.type() != data.type() || updates.shape() != shape || updates.size() == 0) return std::nullopt;
  const std::optional<View> shown = updates_in_box(data, node.input(1), depth);
  if (!shown) return std::nullopt;
  const Value given = view(updates, data.shape(), *shown);
  const Value is_given = view(node.builder().scalar(DataType::Bool, 1.0), data.shape(), {{}, shown->condition, 0.0});
  const std::optional<Function> function = combination(node);
  return where(is_given, function ? map(*function, {data, given}) : given, data);
}

Value scatter_nd(const OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int last = indices.rank() - 1;
  const auto depth = static_cast<int>(bounded(indices.extent(-1), "the indices' last extent", 0));
  const Value rows = merge_axes(data, 0, depth);
  if (const std::optional<Value> assigned = assigned_to_box(node, depth)) return *assigned;
  Value offsets = filled(node.builder(), DataType::I64, extents(indices, 0, last), 0.0);
  for (const int axis : axis_range(0, depth)) {
    const Extent extent = data.extent(axis);
    const Value index = wrap_indices(pick(indices, last, axis), extent);
    // An index outside its own axis must not pass for one in the next row.
    offsets = where(less(offsets, 0) | less(index, 0) | less_equal(extent, index), -1, offsets * extent + index);
  }
  const Value places = append_axes(merge_axes(offsets, 0, last), rows.rank() - 1);
  return reshape(scatter(rows, places, merge_axes(node.input(2), 0, last), {0, combination(node)}), data.shape());
}

Value tensor_scatter(const OnnxNode& node) {
  const Value cache = node.input(0);
  const int axis = node.axis(cache.rank(), -2);
  Value places = positions(node.builder(), node.input(1).shape(), axis);
  if (node.has_input(2)) places = places + append_axes(node.input(2, 1), cache.rank() - 1);
  if (node.choice("mode") == "circular") places = places % cache.extent(axis);
  return scatter(cache, places, node.input(1), {.axis = axis});
}

}  // namespace

OperatorTable scatter_operators() {
  return {
      {"Scatter", scatter_elements, {3, "axis reduction=none|add|mul|min|max"}},
      {"ScatterElements", scatter_elements, {3, "axis reduction=none|add|mul|min|max"}},
      {"ScatterND", scatter_nd, {3, "reduction=none|add|mul|min|max"}},
      {"TensorScatter", tensor_scatter, {3, "axis mode=linear|circular"}},
  };
}

}  // namespace infer
