#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/layers/sliding.hpp"
#include "importer/operators/notation.hpp"

// Operators that read an image between its pixels, at places that depend on data.

namespace infer {
namespace {

/// The pixels along one axis that make up each sample, [images, samples..., taps]. The indices are whole floats.
struct Taps {
  Value indices;
  Value weights;
};

Taps nearest_taps(Value place) { return {append_axes(round(place), 1), Operand(1).like(place)}; }

Value tap_indices(Value place, const std::vector<double>& offsets) {
  return append_axes(floor(place), 1) + vector_of(place.builder(), place.type(), offsets);
}

Taps linear_taps(Value place) {
  const Value indices = tap_indices(place, {0, 1});
  return {indices, 1 - abs(indices - append_axes(place, 1))};
}

Taps cubic_taps(Value place) {
  constexpr double kSlope = -0.75;
  const Value indices = tap_indices(place, {-1, 0, 1, 2});
  const Value distance = abs(indices - append_axes(place, 1));
  const Value near = (distance * (kSlope + 2) - (kSlope + 3)) * distance * distance + 1;
  const Value far = (((distance - 5) * distance + 8) * distance - 4) * kSlope;
  return {indices, where(less_equal(distance, 1), near, far)};
}

/// The weighted pixels [images, channels, samples..., taps...] of `x`, with zeros for those outside it. `images` says
/// which of its images each row of samples reads.
Value weighted_pixels(Value x, Value images, const std::vector<Taps>& axes) {
  const int count = static_cast<int>(axes.size());
  const int rank = axes[0].indices.rank() + count;
  std::vector<Value> indices{append_axes(images, rank - 1)};
  Value weight = Operand(1).like(x);
  Value is_inside = x.builder().scalar(DataType::Bool, 1.0);
  for (int axis = 0; const Taps& taps : axes) {
    const auto spread = [&](Value part) {
      part = insert_axis(broadcast(part, taps.indices.shape()), 1);
      return append_axes(reshape_axes(part, part.rank() - 1, part.rank() - 1, Extents(axis, 1)), count - 1 - axis);
    };
    const Extent last = x.extent(axis + 2) - 1;
    const Value index = spread(taps.indices);
    const Value is_here = less_equal(0, index) & less_equal(index, last);
    indices.push_back(cast(where(is_here, index, 0), DataType::I64));
    is_inside = is_inside & is_here;
    weight = weight * cast(spread(taps.weights), x.type());
    ++axis;
  }
  Extents shape = broadcast_shapes(is_inside.shape(), indices[0].shape());
  shape[1] = x.extent(1);
  std::vector<std::optional<Index>> source(x.rank());
  source[1] = Index::variable(1, shape[1]);
  return where(is_inside, gather(x, shape, source, indices) * weight, 0);
}

Value interpolate(Value x, const std::vector<Taps>& axes) {
  const Value pixels = weighted_pixels(x, positions(x.builder(), {x.extent(0)}, 0), axes);
  return sum(pixels, axis_range(pixels.rank() - static_cast<int>(axes.size()), pixels.rank()), false);
}

/// Mirrors whole indices at the outermost pixels' centres, or else at their edges.
Value reflected(Value indices, int64_t extent, bool at_centres) {
  const double edge = at_centres ? 0 : 0.5;
  const double period = 2 * (static_cast<double>(extent - 1) + 2 * edge);
  const Value phase = abs(indices + edge) % std::max(period, 1.0);
  return minimum(phase, period - phase) - edge;
}

Value grid_sample(const OnnxNode& node) {
  const Value grid = node.input(1, node.input(0).rank());
  const Value x = is_float(node.input(0).type()) ? node.input(0) : cast(node.input(0), grid.type());
  if (x.rank() < 3 || grid.extent(-1) != x.rank() - 2)
    throw ModelError("the grid {} does not suit {}", to_string(grid.shape()), to_string(x.shape()));
  const std::string_view mode = node.choice("mode");
  const std::string_view padding = node.choice("padding_mode");
  const bool aligns_corners = node.flag("align_corners");
  std::vector<Taps> axes;
  for (const int axis : axis_range(2, x.rank())) {
    const Extent extent = x.extent(axis);
    const Value unit = pick(grid, x.rank() - 1, x.rank() - 1 - axis) + 1;
    const Value place = aligns_corners ? unit * 0.5 * (extent - 1) : (unit * extent - 1) * 0.5;
    Taps taps = mode == "nearest"         ? nearest_taps(place)
                : mode.ends_with("cubic") ? cubic_taps(place)
                                          : linear_taps(place);
    if (padding == "border") taps.indices = clamp(taps.indices, 0, extent - 1);
    if (padding == "reflection") taps.indices = reflected(taps.indices, extent, aligns_corners);
    axes.push_back(taps);
  }
  return cast(interpolate(x, axes), node.input(0).type());
}

Value affine_grid(const OnnxNode& node) {
  const Value theta = node.input(0, 3);
  const Extents size = node.read_sizes(node.input(1));
  if (size.size() < 3) throw ModelError("the size {} has no spatial axis", to_string(size));
  const Extents space(size.begin() + 2, size.end());
  const int rank = static_cast<int>(space.size());
  std::vector<Value> coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Value pixel = cast(positions(node.builder(), space, axis), theta.type());
    const Extent span = node.flag("align_corners") ? std::max<Extent>(space[axis] - 1, 1) : space[axis];
    coordinates.push_back(broadcast((pixel * 2 - (space[axis] - 1)) / span, space));
  }
  coordinates.push_back(filled(node.builder(), theta.type(), space, 1.0));
  return reshape_axes(matmul(merge_axes(stack(coordinates, rank), 0, rank), transposed(theta)), 1, 2, space);
}

Value deformable_convolution(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value weights = node.input(1, x.rank());
  const int rank = x.rank() - 2;
  const Extents kernel = extents(weights, 2, x.rank());
  const std::vector<Slide> slides = slides_over(node, extents(x, 2, x.rank()), kernel);
  const Extents space = extents(node.input(2, x.rank()), 2, x.rank());
  // Each group of channels that shares its offsets is sampled as an image of its own.
  const int64_t offset_groups = node.count("offset_group", 1);
  const Extent images = element_count(Extents{x.extent(0), offset_groups});
  const Value offsets = reshape_axes(node.input(2), 0, 2, {images, element_count(kernel), rank});

  Extents samples = space;
  samples.insert(samples.begin(), element_count(kernel));
  const Coordinates position = coordinates_of(samples);
  const Coordinates tap = unflatten(position[0], kernel);
  std::vector<Taps> axes;
  for (int axis = 0; const Slide& slide : slides) {
    const Value regular =
        iota(node.builder(), samples, position[axis + 1] * slide.stride + tap[axis] * slide.dilation - slide.pad);
    axes.push_back(linear_taps(cast(regular, x.type()) + pick(offsets, 2, axis++)));
  }
  Value columns = interpolate(reshape_axes(x, 0, 2, {images, x.extent(1) / offset_groups}), axes);
  if (node.has_input(4)) columns = columns * reshape_axes(node.input(4), 0, 2, {images, 1, samples[0]});

  const int64_t groups = node.count("group", 1);
  const int64_t depth = weights.extent(1) * samples[0];
  Value y = matmul(reshape(weights, {groups, weights.extent(0) / groups, depth}),
                   reshape(columns, {x.extent(0), groups, depth, element_count(space)}));
  y = reshape_axes(merge_axes(y, 1, 3), 2, 3, space);
  return node.has_input(3) ? y + append_axes(node.input(3, 1), rank) : y;
}

Value roi_align(const OnnxNode& node) {
  const Value x = node.input(0, 4);
  const bool is_centred = (node.opset() >= 16 || node.has("coordinate_transformation_mode")) &&
                          node.choice("coordinate_transformation_mode") == "half_pixel";
  const Value corners = append_axes(node.input(1, 2) * node.real("spatial_scale", 1) - (is_centred ? 0.5 : 0), 4);
  const int64_t ratio = bounded(std::max<int64_t>(node.integer("sampling_ratio", 0), 0), "sampling_ratio", 0);

  // Samples are [regions, rows, columns, samples in a row, samples in a column].
  std::vector<Taps> axes;
  Value count = Operand(1).like(x);
  Value is_taken = node.builder().scalar(DataType::Bool, 1.0);
  for (const int axis : {0, 1}) {
    const int64_t bins = node.count(axis == 0 ? "output_height" : "output_width", 1);
    const Value start = pick(corners, 1, 1 - axis);
    const Value length = pick(corners, 1, 3 - axis) - start;
    const Value bin = (is_centred ? length : maximum(length, 1)) / bins;
    const Value samples = ratio > 0 ? Operand(ratio).like(bin) : maximum(ceil(bin), 0);
    // Regions that take fewer samples than the largest give the rest no weight.
    const Extent most =
        node.read_sizes(maximum(reduce(Function::Maximum, samples, axis_range(0, samples.rank()), false), 1))[0];
    const Extents grid{bins, bins, most, most};
    const Value sample = cast(positions(node.builder(), grid, axis + 2), x.type());
    const Value place =
        start + cast(positions(node.builder(), grid, axis), x.type()) * bin + (sample + 0.5) * bin / samples;
    const Extent extent = x.extent(axis + 2);
    const Value counts = less(sample, samples) & less_equal(-1, place) & less_equal(place, extent);
    const Taps taps = linear_taps(clamp(place, 0, extent - 1));
    axes.push_back({taps.indices, where(append_axes(counts, 1), taps.weights, 0)});
    count = count * samples;
    is_taken = is_taken & less(sample, samples);
  }
  const Value pixels = weighted_pixels(x, node.input(2, 1), axes);
  count = reshape(count, {count.size(), 1, 1, 1});
  if (node.choice("mode") == "avg") return sum(pixels, {4, 5, 6, 7}, false) / maximum(count, 1);
  is_taken = append_axes(ratio > 0 ? is_taken : insert_axis(is_taken, 1), 2);
  const Value candidates = where(is_taken, pixels, to_double(lowest(x.type())));
  return where(equal(count, 0), 0, reduce(Function::Maximum, candidates, {4, 5, 6, 7}, false));
}

Value max_roi_pool(const OnnxNode& node) {
  const Value regions = node.input(1, 2);
  // Halves round away from zero.
  const Value exact = append_axes(regions * node.real("spatial_scale", 1), 4);
  const Value corners = where(less(exact, 0), ceil(exact - 0.5), floor(exact + 0.5));
  Value y = take(node.input(0, 4), 0, cast(pick(regions, 1, 0), DataType::I64));
  // Each round pools the last axis and puts its bins in front of the other.
  for (const int axis : {1, 0}) {
    const int64_t bins = bounded(node.integers("pooled_shape").at(axis), "pooled_shape", 1);
    const Value start = pick(corners, 1, 2 - axis);
    const Value size = maximum(pick(corners, 1, 4 - axis) - start + 1, 1) / bins;
    const Extents grid{bins, 1, y.extent(3)};
    const Value bin = cast(positions(node.builder(), grid, 0), y.type());
    const Value pixel = cast(positions(node.builder(), grid, 2), y.type()) - start;
    const Value is_in_bin = less_equal(floor(bin * size), pixel) & less(pixel, ceil((bin + 1) * size));
    y = reduce(Function::Maximum, where(is_in_bin, insert_axis(y, 2), to_double(lowest(y.type()))), {4}, false);
  }
  return where(equal(y, to_double(lowest(y.type()))), 0, y);
}

}  // namespace

OperatorTable sampling_operators() {
  using enum Arithmetic;
  return {
      {"AffineGrid", affine_grid, {2, "align_corners"}, Widened},
      {"DeformConv", deformable_convolution, {5, "dilations group kernel_shape offset_group pads strides"}, Widened},
      {"GridSample",
       grid_sample,
       {2, "align_corners mode=linear|bilinear|nearest|cubic|bicubic padding_mode=zeros|border|reflection"},
       Widened},
      {"MaxRoiPool", max_roi_pool, {2, "pooled_shape spatial_scale"}, Widened},
      {"RoiAlign",
       roi_align,
       {3,
        "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height output_width "
        "sampling_ratio spatial_scale"},
       Widened},
  };
}

}  // namespace infer
