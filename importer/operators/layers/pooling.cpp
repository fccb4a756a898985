#include "importer/operators/layers/pooling.hpp"

#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/layers/sliding.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

std::vector<Slide> pool_slides(const OnnxNode& node, Value x) {
  return slides_over(node, extents(x, 2, x.rank()), node.integers("kernel_shape"));
}

Value windows_of(Value x, const std::vector<Slide>& slides, Scalar fill) {
  return windows(x, {slides.begin(), slides.end()}, fill);
}

Value pool(Function function, Value x, const std::vector<Slide>& slides) {
  const Value taps = windows_of(x, slides, identity_of({function}, x.type()));
  return reduce(function, taps, axis_range(x.rank(), taps.rank()), false);
}

/// The offset in `x` of each window's first greatest element.
Value maximum_offsets(const OnnxNode& node, Value x, Value greatest, const std::vector<Slide>& slides) {
  Extents shape = x.shape();
  Coordinates position = coordinates_of(shape);
  if (node.flag("storage_order")) {
    std::reverse(shape.begin() + 2, shape.end());
    std::reverse(position.begin() + 2, position.end());
  }
  const Value offsets = windows_of(iota(node.builder(), x.shape(), flatten(position, shape)), slides, x.size());
  const Value taps = windows_of(x, slides, lowest(x.type()));
  const Value is_greatest = equal(taps, append_axes(greatest, x.rank() - 2)) | is_nan(taps);
  return reduce(Function::Minimum, where(is_greatest, offsets, x.size()), axis_range(x.rank(), taps.rank()), false);
}

Items max_pool(const OnnxNode& node) {
  const Value x = node.input(0);
  const std::vector<Slide> slides = pool_slides(node, x);
  const Value greatest = pool(Function::Maximum, x, slides);
  return {greatest, node.has_output(1) ? Item(maximum_offsets(node, x, greatest, slides)) : Item()};
}

double norm_order(const OnnxNode& node) {
  return node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.count("p", 2));
}

Value lp_pool(const OnnxNode& node) {
  const double order = norm_order(node);
  return power(pool(Function::Add, power(abs(node.input(0)), order), pool_slides(node, node.input(0))), 1 / order);
}

std::vector<int> spatial_axes(const OnnxNode& node) { return axis_range(2, node.input(0).rank()); }

Value global_average_pool(const OnnxNode& node) { return mean(node.input(0), spatial_axes(node), true); }
Value global_max_pool(const OnnxNode& node) {
  return reduce(Function::Maximum, node.input(0), spatial_axes(node), true);
}

Value global_lp_pool(const OnnxNode& node) {
  const double order = norm_order(node);
  return power(sum(power(abs(node.input(0)), order), spatial_axes(node), true), 1 / order);
}

Value max_unpool(const OnnxNode& node) {
  const Value x = node.input(0);
  Extents shape = extents(x, 0, 2);
  for (int axis = 2; const Slide& slide : declared_slides(node, node.integers("kernel_shape"))) {
    const Extent stretched = element_count(Extents{x.extent(axis++), slide.stride});
    shape.push_back(stretched - slide.stride + slide.size - slide.pad - slide.pad_after);
  }
  // The indices count within the result, whichever shape that has.
  if (node.has_input(2)) shape = node.read_sizes(node.input(2));
  const Value zeros = filled(node.builder(), x.type(), {element_count(shape)}, 0.0);
  return reshape(scatter(zeros, reshape(node.input(1), {x.size()}), reshape(x, {x.size()}), {.axis = 0}), shape);
}

}  // namespace

Value average_pool(const OnnxNode& node, Value x) {
  const std::vector<Slide> slides = pool_slides(node, x);
  // The taps that count form a box, so their number is a product over the axes.
  Value taps = node.builder().scalar(x.type(), 1.0);
  for (int axis = 2; Slide slide : slides) {
    Extent extent = x.extent(axis++);
    if (node.flag("count_include_pad")) extent += std::exchange(slide.pad, 0) + slide.pad_after;
    if (slide.pad == 0 && surely_at_most((slide.count - 1) * slide.stride + slide.reach(), extent)) {
      taps = taps * slide.size;
    } else {
      taps = taps * append_axes(pool(Function::Add, filled(node.builder(), x.type(), {extent}, 1.0), {slide}),
                                x.rank() - axis);
    }
  }
  return pool(Function::Add, x, slides) / taps;
}

OperatorTable pooling_operators() {
  using enum Arithmetic;
  return {
      {"AveragePool",
       [](const OnnxNode& node) { return average_pool(node, node.input(0)); },
       {1, "ceil_mode count_include_pad", kWindowAttributes},
       Widened},
      {"GlobalAveragePool", global_average_pool, {1}, Widened},
      {"GlobalLpPool", global_lp_pool, {1, "p"}, Widened},
      {"GlobalMaxPool", global_max_pool, {1}},
      {"LpPool", lp_pool, {1, "ceil_mode p", kWindowAttributes}, Widened},
      {"MaxPool", max_pool, {1, "ceil_mode storage_order", kWindowAttributes}},
      {"MaxUnpool", max_unpool, {3, "kernel_shape pads strides"}},
  };
}

}  // namespace infer
