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

Value scatter_nd(const OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int last = indices.rank() - 1;
  const auto depth = static_cast<int>(bounded(indices.extent(-1), "the indices' last extent", 0));
  const Value rows = merge_axes(data, 0, depth);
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
