#include "importer/operators/movement/slicing.hpp"

#include <algorithm>
#include <limits>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// The listed axes, or else the first `count`.
std::vector<int> axes_or_first(const std::vector<int64_t>& listed, size_t count, int rank) {
  const std::vector<int> axes = listed.empty() ? axis_range(0, static_cast<int>(count)) : resolve_axes(listed, rank);
  if (axes.size() != count || count > rank)
    throw ModelError("it has entries for {} axes, which do not suit its input", count);
  return axes;
}

Value onnx_slice(const OnnxNode& node) {
  Value x = node.input(0);
  const Extents starts = node.read_size_list("starts", 1);
  const Extents ends = node.read_size_list("ends", 2);
  const std::vector<int64_t> steps = node.read_list("steps", 4);
  for (size_t which = 0; const int axis : axes_or_first(node.read_list("axes", 3), starts.size(), x.rank())) {
    const Extent extent = x.extent(axis);
    const int64_t longest = std::min(extent.range().high, kMostTensorElements) + 1;
    const int64_t step = steps.empty() ? 1 : std::clamp(steps.at(which), -longest, longest);
    if (step == 0) throw ModelError("a step cannot be 0");
    const auto clipped = [&](Extent index, Extent least) {
      index = std::max<Extent>(index, -kMostTensorElements - 1);
      return min_of(max_of(index < 0 ? index + extent : index, least), step > 0 ? extent : extent - 1);
    };
    const Extent start = clipped(starts[which], 0);
    const Extent end = clipped(ends.at(which++), step > 0 ? 0 : -1);
    const Extent distance = max_of(step > 0 ? end - start : start - end, 0);
    x = slice(x, axis, start, ceil_div(distance, std::abs(step)), step);
  }
  return x;
}

Items onnx_split(const OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  Extents sizes = node.read_size_list("split", 1);
  if (sizes.empty()) {
    const auto parts = static_cast<int64_t>(node.output_count());
    for (Extent left = x.extent(axis); std::ssize(sizes) < parts; left -= sizes.back()) {
      sizes.push_back(min_of(left, ceil_div(x.extent(axis), parts)));
    }
  }
  const std::vector<Value> parts = split(x, axis, sizes);
  return {parts.begin(), parts.end()};
}

Value onnx_concat(const OnnxNode& node) {
  std::vector<Value> parts = node.inputs();
  // PyTorch lets an empty vector join tensors of any shape.
  if (std::ranges::any_of(parts, [](Value part) { return part.rank() > 1; })) {
    std::erase_if(parts, [](Value part) { return part.shape() == Extents{0}; });
  }
  return concat(parts, node.axis(parts[0].rank(), node.opset() < 4 ? std::optional(1) : std::nullopt));
}

/// Where padding of this mode reads an axis of `extent`, for an `index` that may lie outside it.
Index folded_index(std::string_view mode, const Index& index, Extent extent) {
  if (extent <= 0) throw ModelError("an empty axis cannot be padded from its own elements");
  if (mode == "wrap") return index % extent;
  if (mode == "edge" || extent == 1) return min(max(index, 0), extent - 1);
  const Extent period = 2 * (extent - 1);
  // The outer bound changes no value, but tells the algebra that the result lies inside the axis.
  return min(min(index % period, period - index % period), extent - 1);
}

Value onnx_pad(const OnnxNode& node) {
  const Value x = node.input(0);
  const Extents pads = node.read_size_list(node.has("paddings") ? "paddings" : "pads", 1);
  if (pads.empty() && x.rank() > 0 && !node.has_input(3)) throw ModelError("it needs pads");
  const std::vector<int> axes = axes_or_first(node.read_list("axes", 3), pads.size() / 2, x.rank());
  Extents before(x.rank());
  Extents after(x.rank());
  for (size_t which = 0; which < axes.size(); ++which) {
    before[axes[which]] = bounded(pads[which], "pads", std::numeric_limits<int64_t>::min());
    after[axes[which]] = bounded(pads[which + axes.size()], "pads", std::numeric_limits<int64_t>::min());
  }

  const std::string_view mode = node.choice("mode");
  if (mode == "constant") {
    if (!node.has_input(2) || node.input(2).size() == 0) return pad(x, before, after, node.real("value", 0));
    const Value fill = reshape(node.input(2), {});
    if (fill.node().is_constant) return pad(x, before, after, node.read(fill).at(0));
    return where(pad(filled(node.builder(), DataType::Bool, x.shape(), 1.0), before, after, 0.0),
                 pad(x, before, after, 0.0), fill);
  }
  Extents shape = x.shape();
  Coordinates source = coordinates_of(shape);
  for (const int axis : axes) {
    if (surely_equal(before[axis], 0) && surely_equal(after[axis], 0)) continue;
    shape[axis] += before[axis] + after[axis];
    // Negative pads crop first, and the others then read only what is left.
    const Extent start = max_of(-before[axis], 0);
    const Extent left = x.extent(axis) - start + min_of(after[axis], 0);
    source[axis] = Index::variable(axis, shape[axis]) - before[axis];
    if (left > 0 || before[axis] > 0 || after[axis] > 0)
      source[axis] = folded_index(mode, source[axis] - start, left) + start;
  }
  return view(x, shape, {.source = source});
}

Value centre_crop_pad(const OnnxNode& node) {
  Value x = node.input(0);
  const Extents sizes = node.read_sizes(node.input(1));
  for (size_t which = 0; const int axis : axes_or_first(node.integers("axes"), sizes.size(), x.rank())) {
    const Extent extra = bounded(sizes[which++], "an extent", 0) - x.extent(axis);
    x = pad_axis(x, axis, extra / 2, extra - extra / 2, 0.0);
  }
  return x;
}

}  // namespace

std::vector<Value> split(Value x, int axis, const Extents& sizes) {
  std::vector<Value> parts;
  Extent start = 0;
  for (const Extent size : sizes) {
    parts.push_back(slice(x, axis, start, bounded(size, "a part's extent", 0)));
    start += size;
  }
  if (start != x.extent(axis)) throw ModelError("the parts add up to {}, but the axis has {}", start, x.extent(axis));
  return parts;
}

OperatorTable slicing_operators() {
  return {
      {"CenterCropPad", centre_crop_pad, {2, "axes"}},
      {"Concat", onnx_concat, {kVariadic, "axis"}},
      {"Pad", onnx_pad, {4, "mode=constant|reflect|edge|wrap paddings pads value"}},
      {"Slice", onnx_slice, {5, "axes ends starts"}},
      {"Split", onnx_split, {2, "axis num_outputs split"}},
  };
}

}  // namespace infer
