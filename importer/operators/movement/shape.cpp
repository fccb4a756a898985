#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

Value shape_of(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t rank = x.rank();
  const auto clipped = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int first = clipped(node.integer("start", 0));
  const Extents shape = extents(x, first, std::max(first, clipped(node.integer("end", rank))));
  return node.builder().sizes(shape);
}

Value onnx_reshape(const OnnxNode& node) {
  const Value x = node.input(0);
  Extents shape = node.read_size_list("shape", 1);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !node.flag("allowzero")) shape[axis] = x.extent(axis);
  }
  if (const auto open = std::ranges::find(shape, Extent(-1)); open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<Extent>(element_count(shape), 1);
  }
  return reshape(x, shape);
}

Value onnx_flatten(const OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x.rank(), 1);
  return reshape(x, {element_count(extents(x, 0, axis)), element_count(extents(x, axis, x.rank()))});
}

Value squeeze(const OnnxNode& node) {
  const Value x = node.input(0);
  const std::vector<int> axes = resolve_axes(node.read_list("axes", 1), x.rank());
  Extents shape;
  for (const int axis : axis_range(0, x.rank())) {
    if (axes.empty() ? x.extent(axis) != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(x.extent(axis));
  }
  return reshape(x, shape);
}

Value unsqueeze(const OnnxNode& node) {
  Extents shape = node.input(0).shape();
  const std::vector<int64_t> listed = node.read_list("axes", 1);
  std::vector<int> axes = resolve_axes(listed, static_cast<int>(shape.size() + listed.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(node.input(0), shape);
}

Value onnx_transpose(const OnnxNode& node) {
  const Value x = node.input(0);
  std::vector<int> order = axis_range(0, x.rank());
  std::ranges::reverse(order);
  return transpose(x, node.has("perm") ? resolve_axes(node.integers("perm"), x.rank()) : order);
}

Value expand(const OnnxNode& node) {
  const Value x = node.input(0);
  return broadcast(x, broadcast_shapes(x.shape(), node.read_sizes(node.input(1))));
}

Value tile(const OnnxNode& node) {
  const Value x = node.input(0);
  Extents shape = node.read_sizes(node.input(1));
  // Opset 1 repeats along one axis.
  if (node.has_input(2)) {
    shape.assign(x.rank(), 1);
    shape[resolve_axis(node.read_integer(2), x.rank())] = node.read_integer(1);
  }
  if (std::ssize(shape) != x.rank()) throw ModelError("{} repeats do not suit {}", shape.size(), to_string(x.shape()));
  Coordinates source;
  for (int axis = 0; Extent & extent : shape) {
    extent = element_count(Extents{extent, x.extent(axis)});
    source.push_back(Index::variable(axis, extent) % std::max<Extent>(x.extent(axis), 1));
    ++axis;
  }
  return view(x, shape, {.source = source});
}

Value depth_to_space(const OnnxNode& node) {
  const Value x = node.input(0, 4);
  const int64_t block = node.count("blocksize");
  const int64_t channels = x.extent(1) / (block * block);
  const Value moved = node.choice("mode") == "DCR"
                          ? transpose(reshape_axes(x, 1, 2, {block, block, channels}), {0, 3, 4, 1, 5, 2})
                          : transpose(reshape_axes(x, 1, 2, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return merge_axes(merge_axes(moved, 4, 6), 2, 4);
}

Value space_to_depth(const OnnxNode& node) {
  const Value x = node.input(0, 4);
  const int64_t block = node.count("blocksize");
  const Value split = reshape_axes(x, 2, 4, {x.extent(2) / block, block, x.extent(3) / block, block});
  return merge_axes(
      node.choice("mode") == "DCR" ? transpose(split, {0, 3, 5, 1, 2, 4}) : transpose(split, {0, 1, 3, 5, 2, 4}), 1, 4);
}

}  // namespace

OperatorTable shape_operators() {
  return {
      {"DepthToSpace", depth_to_space, {1, "blocksize mode=DCR|CRD"}},
      {"Expand", expand, {2}},
      {"Flatten", onnx_flatten, {1, "axis"}},
      {"Identity", [](const OnnxNode& node) { return node.items(); }, {1}},
      {"Reshape", onnx_reshape, {2, "allowzero shape"}},
      {"Shape", shape_of, {1, "end start"}},
      {"Size", [](const OnnxNode& node) { return node.builder().size(DataType::I64, node.input(0).size()); }, {1}},
      {"SpaceToDepth", space_to_depth, {1, "blocksize mode=DCR|CRD"}},
      {"Squeeze", squeeze, {2, "axes"}},
      {"Tile", tile, {3}},
      {"Transpose", onnx_transpose, {1, "perm"}},
      {"Unsqueeze", unsqueeze, {2, "axes"}},
  };
}

}  // namespace infer
