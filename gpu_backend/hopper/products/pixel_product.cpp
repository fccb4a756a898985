#include "gpu_backend/hopper/products/pixel_product.hpp"

#include <algorithm>

#include "gpu_backend/configuration.hpp"
#include "gpu_backend/hopper/machine/tile_records.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

constexpr int64_t kSliceChannels = 16;

bool is_diagonal(const Contraction& problem) {
  return problem.batches() > 1 && problem.columns() == problem.channels() && problem.columns() < kBlockColumns &&
         kBlockColumns % problem.columns() == 0;
}

/// Those of the copy engine, and of a tile's record.
bool is_within_limits(const PixelProduct::Slide& slide) {
  return slide.stride <= 8 && slide.taps <= UINT16_MAX && slide.dilation <= UINT16_MAX;
}

}  // namespace

bool PixelProduct::accepts(const Graph& graph, ValueId product) {
  const Node& node = graph[product];
  const Node& weights = graph[node.inputs[1]];
  const Contraction problem(graph, product);
  if (!may_use_tensor_cores(node) || !weights.is_constant || problem.rows() >= int64_t{1} << 30 ||
      element_count(node.shape) == 0 || element_count(graph[node.inputs[0]].shape) == 0) {
    return false;
  }
  const Conv* conv = node.as<Conv>();
  if (conv == nullptr) return weights.rank() == 2;

  const bool has_whole_blocks = problem.columns() % kBlockColumns == 0 && problem.channels() % kBlockColumns == 0;
  return node.rank() <= 4 && std::ranges::max(conv->spreads) == 1 &&
         (conv->groups == 1 || (is_diagonal(problem) && node.precision != Precision::TF32) || has_whole_blocks);
}

DataType PixelProduct::factor_type(const Graph& graph, ValueId product, size_t operand) {
  return graph[product].precision == Precision::F16 ? DataType::F16 : graph[graph[product].inputs[operand]].type;
}

std::optional<PixelProduct> PixelProduct::of(const Graph& graph, const Region& region) {
  if (region.products.size() != 1 || !accepts(graph, region.products[0])) return std::nullopt;
  const Node& node = graph[region.products[0]];
  const Shape& operand = graph[node.inputs[0]].shape;
  for (const bool is_flat : {true, false}) {
    PixelProduct result(graph, region.products[0], is_flat);
    const auto is_pointwise = [](const Slide& slide) { return slide.taps == 1 && slide.stride == 1 && slide.pad == 0; };
    const Shape extents = result.box_extents(operand);
    const bool keeps_pixels =
        is_pointwise(result.across_) && is_pointwise(result.down_) && extents[kX] == result.extents_[kX];
    if (is_flat ? !keeps_pixels : node.rank() > 4) continue;
    if (!is_within_limits(result.across_) || !is_within_limits(result.down_)) continue;
    if (auto source = box_up(graph, node.inputs[0], result.type_, extents,
                             result.position_in(operand, coordinates_of(extents)))) {
      result.source_ = std::move(*source);
      result.stages_bytes_ = graph[region.root].is(Function::Quantize) && !result.is_sliced_;
      result.stages_bytes_ = result.stages_bytes_ && result.boxed(graph, region.root);
      return result;
    }
  }
  return std::nullopt;
}

PixelProduct::PixelProduct(const Graph& graph, ValueId product, bool is_flat)
    : product_(product),
      type_(factor_type(graph, product)),
      shape_(graph[product].shape),
      is_conv_(graph[product].is<Conv>()),
      is_flat_(is_flat) {
  const Contraction problem(graph, product);
  extents_ = box_extents(shape_);
  is_sliced_ = type_ == DataType::F16 && is_diagonal(problem) && problem.channels() <= kSliceChannels;
  group_columns_ = is_diagonal(problem) ? kBlockColumns : int64_t{problem.columns()};
  group_channels_ = is_diagonal(problem) ? std::min<int64_t>(kBlockColumns, shape_[1]) : int64_t{problem.channels()};
  if (const Conv* conv = graph[product].as<Conv>()) {
    const Shape& weights = graph[graph[product].inputs[1]].shape;
    const auto slide = [&](size_t axis) {
      return Slide{weights[axis + 2], conv->strides[axis], conv->dilations[axis], conv->pads[axis]};
    };
    across_ = slide(conv->strides.size() - 1);
    if (conv->strides.size() == 2) down_ = slide(0);
  }
}

Shape PixelProduct::box_extents(const Shape& shape) const {
  Shape pixels = shape;
  const auto channels = is_conv_ ? pixels.begin() + 1 : pixels.end() - 1;
  const int64_t channel_count = *channels;
  pixels.erase(channels);
  if (is_flat_ || pixels.size() == 1) return {channel_count, element_count(pixels), 1, 1};
  return {channel_count, pixels.back(), pixels.front(), pixels.size() == 3 ? pixels[1] : 1};
}

Coordinates PixelProduct::position_in(const Shape& shape, const Coordinates& place) const {
  const int channel_axis = is_conv_ ? 1 : static_cast<int>(shape.size()) - 1;
  Shape pixels = shape;
  pixels.erase(pixels.begin() + channel_axis);
  Coordinates position{place[kImage], place[kY], place[kX]};
  if (is_flat_ || pixels.size() == 1) {
    position = unflatten(place[kX], pixels);
  } else if (pixels.size() == 2) {
    position = {place[kImage], place[kX]};
  }
  position.insert(position.begin() + channel_axis, place[kChannel]);
  return position;
}

Coordinates PixelProduct::position(const Coordinates& place) const { return position_in(shape_, place); }

std::optional<BoxedTensor> PixelProduct::boxed(const Graph& graph, ValueId value) const {
  if (stages_bytes_ && !is_byte(graph[value].type)) return std::nullopt;
  return box_up(graph, value, stages_bytes_ ? graph[value].type : DataType::F16, extents_,
                broadcast_position(position(coordinates_of(extents_)), graph[value].shape));
}

Storage PixelProduct::weight_storage(const Graph& graph, int64_t width) const {
  const int64_t step = kRowBytes / size_of(type_);
  const int outputs = is_conv_ ? 0 : 1;
  const int inputs = 1 - outputs;
  std::vector<Layout::Level> levels{{outputs}, {inputs}};
  for (int axis = 2; is_conv_ && axis < std::ssize(shape_); ++axis) levels.push_back({axis});
  const Contraction problem(graph, product_);
  if (is_sliced_) {
    // Without a swizzle, the tensor cores read squares of eight rows by 16 bytes.
    levels.insert(levels.end(), {{outputs, 8}, {inputs, 2}, {outputs, 8}, {inputs, 8}});
    return {DataType::F16, Layout(levels).diagonal(problem.channels(), kSliceChannels)};
  }
  if (stages_bytes_) {
    // Of 16 columns, lane n has the sums of rows 2n, 2n + 1, 2n + 8 and 2n + 9. Those get the columns from 4n on.
    levels.insert(levels.end(),
                  {{outputs, width / 16}, {outputs, 2, 2}, {outputs, 4, 4}, {outputs, 2}, {inputs, step}});
  } else {
    levels.insert(levels.end(), {{outputs, width}, {inputs, step}});
  }
  const Layout layout(levels, step / 8);
  return {factor_type(graph, product_, 1),
          is_diagonal(problem) ? layout.diagonal(problem.channels(), kBlockColumns) : layout};
}

int64_t PixelProduct::slot_columns(int64_t width) const {
  return stages_bytes_ && width % kRowBytes == 0 ? kRowBytes : kBlockColumns;
}

int64_t PixelProduct::step_bytes() const { return is_sliced_ ? kBlockColumns * kSliceChannels * 2 : kPageBytes; }

}  // namespace infer
