#include "gpu_backend/tiles/products/pixel_product.hpp"

#include <algorithm>
#include <limits>

#include "gpu_backend/configuration.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/pointwise.hpp"
#include "graph/analysis/product_pairs.hpp"

namespace infer {
namespace {

/// Where a box has one, two or three axes of pixels, those that they lie along.
std::span<const BoxAxis> pixel_axes(size_t count) {
  static constexpr std::array kAxes{kX, kImage, kX, kImage, kY, kX};
  return std::span(kAxes).subspan(count * (count - 1) / 2, count);
}

}  // namespace

bool has_small_groups(const Graph& graph, ValueId product) {
  const Contraction problem(graph, product);
  return graph[product].is<Conv>() && problem.batches() > 1 && graph[product].precision != Precision::TF32 &&
         problem.columns() == problem.channels() && problem.columns() < kBlockColumns &&
         kBlockColumns % problem.columns() == 0;
}

std::string_view PixelProduct::objection(const Graph& graph, ValueId product) {
  const Node& node = graph[product];
  const Contraction problem(graph, product);
  if (!may_use_tensor_cores(node)) return "it is computed in f32";
  if (element_count(node.shape) == 0 || element_count(graph[node.inputs[0]].shape) == 0) return "it is empty";
  if (problem.rows() * problem.batches() >= int64_t{1} << 30) return "it has over a billion rows";
  const Conv* conv = node.as<Conv>();
  if (conv == nullptr) {
    const bool is_of_halves = node.precision == Precision::F16;
    return packs_weights(graph, product) || is_of_halves ? "" : "a product of two computed operands needs f16";
  }

  const Extents& window = graph[node.inputs[1]].shape;
  if (!packs_weights(graph, product)) return "its weights are not constant";
  if (conv->strides.size() > 3) return "its window has over three axes";
  if (std::ranges::max(conv->spreads) > 1) return "it is transposed and grouped";
  // Those of the copy engine, and of a tile's record.
  if (std::ranges::max(conv->strides) > 8) return "its stride is over 8";
  if (std::ranges::max(conv->dilations) > UINT16_MAX ||
      *std::max_element(window.begin() + 2, window.end()) > UINT16_MAX) {
    return "its window is too large";
  }
  if (conv->groups == 1 || has_small_groups(graph, product)) return "";
  const bool is_aligned = problem.channels() * size_of(factor_type(graph, product)) % kOriginBytes == 0;
  return is_aligned ? "" : "its groups' channels are not whole vectors";
}

DataType PixelProduct::factor_type(const Graph& graph, ValueId product, size_t operand) {
  return graph[product].precision == Precision::F16 ? DataType::F16 : graph[graph[product].inputs[operand]].type;
}

bool PixelProduct::packs_weights(const Graph& graph, ValueId product) {
  const Node& right = graph[graph[product].inputs[1]];
  return right.is_constant && !right.shape.is_open() && (graph[product].is<Conv>() || right.rank() == 2);
}

std::optional<PixelProduct> PixelProduct::of(const Graph& graph, const Region& region) {
  const auto boxed_up = [&](bool is_flat) -> std::optional<PixelProduct> {
    PixelProduct product(graph, region.products[0], is_flat);
    product.fixed_.matrices = has_twin_products(graph, region) ? 2 : 1;
    if (!product.box_operands(graph)) return std::nullopt;
    if (has_tail_product(graph, region)) {
      product.stages_bytes_ = graph[graph[region.products[1]].inputs[0]].is(Function::Quantize);
    } else {
      product.box_result(graph, region.root);
    }
    return product;
  };
  if (const std::optional<ImageWindows> windows = windows_after_product(graph, region)) {
    PixelProduct product(graph, region.products[0], false);
    return product.box_operands(graph) && product.take_windows(graph, *windows) ? std::optional(product) : std::nullopt;
  }
  std::optional<PixelProduct> flat = boxed_up(true);
  // A result that is scattered into a larger image needs the axes of its own.
  if (flat && (flat->result_ || !graph[region.root].storage.place)) return flat;
  const std::optional<PixelProduct> other = boxed_up(false);
  return !flat || (other && other->result_) ? other : flat;
}

PixelProduct PixelProduct::tail(const Graph& graph, const Region& region) const {
  PixelProduct tail(graph, region.products[1], is_flat_);
  tail.box_result(graph, region.root);
  return tail;
}

PixelProduct::PixelProduct(const Graph& graph, ValueId product, bool is_flat)
    : product_(product),
      type_(factor_type(graph, product)),
      shape_(graph[product].shape),
      is_conv_(graph[product].is<Conv>()),
      is_flat_(is_flat) {
  const Contraction problem(graph, product);
  const Extents& right = graph[graph[product].inputs[1]].shape;
  const int pixels = graph[product].rank() - 1;
  batch_axes_ = !is_conv_ && right.size() > 2 ? pixels - 1 : is_flat ? 0 : std::max(pixels - 3, 0);
  fixed_.type = type_;
  fixed_.matrices = 1;
  if (has_small_groups(graph, product)) fixed_.diagonal = problem.channels();
  fixed_.groups = is_conv_ && fixed_.diagonal == 0 ? graph[product].as<Conv>()->groups : 1;
  extents_ = place_extents(shape_);

  channels_ = fixed_.diagonal != 0 ? std::min<Extent>(kBlockColumns, shape_[1]) : problem.channels();
  fixed_.slices = kRowBytes / kSliceBytes;
  if (!channels_.is_open()) {
    // As few chunks as can be, and as even.
    const int64_t slices = ceil_div(channels_ * size_of(type_), kSliceBytes);
    fixed_.slices = even_part(slices, fixed_.slices);
  }
  if (const Conv* conv = graph[product].as<Conv>()) {
    const std::span axes = pixel_axes(std::min(pixels, 3)).last(conv->strides.size());
    for (size_t which = 0; const BoxAxis axis : axes) {
      fixed_.slides.at(axis) = {right[which + 2], conv->strides[which], conv->dilations[which]};
      pads_.at(axis) = conv->pads[which++];
    }
  }
}

std::optional<BoxedTensor> PixelProduct::boxed_source(const Graph& graph, ValueId left) const {
  // A MatMul's left operand may broadcast.
  Extents shape = is_conv_ ? graph[left].shape : shape_;
  shape.back() = graph[left].shape.back();
  const Extents extents = place_extents(shape);
  const auto is_pointwise = [&](BoxAxis axis) {
    const Sliding& slide = fixed_.slides.at(axis);
    return slide.taps == 1 && slide.stride == 1 && surely_equal(pads_.at(axis), 0);
  };
  const bool keeps_pixels = std::ranges::all_of(pixel_axes(3), is_pointwise) && surely_equal(extents[kX], extents_[kX]);
  if (is_flat_ && !keeps_pixels) return std::nullopt;
  return box_up(graph, left, type_, extents, [&](const Coordinates& place) {
    return broadcast_position(position_in(shape, extents, place), graph[left].shape);
  });
}

bool PixelProduct::box_operands(const Graph& graph) {
  const ValueId right = graph[product_].inputs[1];
  const auto parts = source_parts(graph, product_);
  const std::optional<BoxedTensor> source = boxed_source(graph, parts ? parts->front() : graph[product_].inputs[0]);
  if (!source) return false;
  source_ = *source;
  if (parts) {
    // A tile's record has no room for a second origin, and 16 bits for the channels.
    const Extent channels = source_.extents[kChannel];
    second_source_ = boxed_source(graph, parts->back());
    return second_source_ && batch_axes_ == 0 && surely_at_most(channels, UINT16_MAX) &&
           surely_multiple(channels * size_of(type_), fixed_.slices * kSliceBytes);
  }
  if (packs_weights(graph, product_)) return true;

  for (const int form : {records::RIGHT_BY_COLUMN, records::RIGHT_BY_STEP}) {
    const BoxAxis step = form == records::RIGHT_BY_COLUMN ? kChannel : kX;
    const BoxAxis column = form == records::RIGHT_BY_COLUMN ? kX : kChannel;
    Extents own{1, 1, 1, 1, extents_[kBatch]};
    own[step] = channels_;
    own[column] = shape_.back();
    fixed_.right_form = form;
    right_ = box_up(graph, right, type_, own, [&](const Coordinates& place) {
      Coordinates at = position({place[column], 0, 0, 0, place[kBatch]});
      at.end()[-2] = place[step];
      return broadcast_position(at, graph[right].shape);
    });
    if (right_) return true;
  }
  return false;
}

void PixelProduct::box_result(const Graph& graph, ValueId root) {
  stages_bytes_ = graph[root].is(Function::Quantize) && (fixed_.diagonal == 0 || is_byte(type_)) && !right_ &&
                  (fixed_.groups == 1 || extents_[kChannel] % kBlockColumns == 0);
  if (stages_bytes_) result_ = boxed(graph, root);
  stages_bytes_ = result_.has_value();
  for (const int64_t block : {0, kBlockColumns, kBlockColumns / 2}) {
    if (!result_) result_ = boxed(graph, root, block);
  }
}

/// The image goes through local memory as it would have been stored.
bool PixelProduct::take_windows(const Graph& graph, const ImageWindows& windows) {
  const Node& image = graph[windows.image];
  const Node& result = graph[windows.result];
  fixed_.windows = {windows.size, windows.stride, windows.is_filter, {0, windows.pads[1], 0, windows.pads[0]}};
  window_extents_ = place_extents(result.shape);
  stages_bytes_ = image.is(Function::Quantize) && is_byte(image.type);
  if (fixed_.groups != 1 || fixed_.diagonal != 0) return false;
  if (windows.is_filter && (result.precision != Precision::F16 || !surely_multiple(result.shape[1], 2))) return false;
  const bool fills_halves = windows.fill == 0 || windows.fill == -std::numeric_limits<double>::infinity();
  return stages_bytes_ || (image.storage.type == DataType::F16 && fills_halves);
}

bool PixelProduct::has_rows_of(const Node& value) const {
  return is_flat_ && !is_conv_ && batch_axes_ == 0 && value.storage.layout.is_row_order() && !value.storage.place &&
         surely_same_shape({value.shape.begin(), value.shape.end() - 1}, {shape_.begin(), shape_.end() - 1});
}

ProductSizes PixelProduct::sizes(const std::function<int64_t(Extent)>& number) const {
  ProductSizes sizes = fixed_;
  for (const int axis : {kChannel, kX, kImage, kY}) {
    sizes.extents.at(axis) = number(extents_[axis]);
    sizes.slides.at(axis).pad = number(pads_.at(axis));
    if (has_windows()) sizes.windows.extents.at(axis) = number(window_extents_[axis]);
  }
  sizes.batches = number(extents_[kBatch]);
  sizes.chunks = ceil_div(number(channels_) * size_of(type_), sizes.slices * kSliceBytes);
  return sizes;
}

ProductSizes PixelProduct::typical_sizes() const { return sizes(&Extent::typical); }

ProductSizes PixelProduct::sizes_at(SymbolValues values) const {
  return sizes([&](Extent extent) { return extent.at(values); });
}

Extents PixelProduct::place_extents(const Extents& shape) const {
  Extents pixels = shape;
  const auto channels = is_conv_ ? pixels.begin() + 1 : pixels.end() - 1;
  Extents extents{*channels / fixed_.groups, 1, 1, 1, 1};
  pixels.erase(channels);
  const std::span boxed = std::span(pixels).subspan(batch_axes_);
  extents[kBatch] = element_count(std::span(pixels).first(batch_axes_)) * fixed_.groups;
  if (is_flat_) {
    extents[kX] = element_count(boxed);
  } else {
    for (size_t which = 0; const BoxAxis axis : pixel_axes(boxed.size())) extents[axis] = boxed[which++];
  }
  return extents;
}

Coordinates PixelProduct::position_in(const Extents& shape, const Extents& extents, const Coordinates& place) const {
  const int channel_axis = is_conv_ ? 1 : static_cast<int>(shape.size()) - 1;
  Extents pixels = shape;
  pixels.erase(pixels.begin() + channel_axis);
  const Extents boxed(pixels.begin() + batch_axes_, pixels.end());
  Coordinates position = unflatten(place[kBatch] / fixed_.groups, {pixels.begin(), pixels.begin() + batch_axes_});
  if (is_flat_) {
    std::ranges::copy(unflatten(place[kX], boxed), std::back_inserter(position));
  } else {
    for (const BoxAxis axis : pixel_axes(boxed.size())) position.push_back(place[axis]);
  }
  position.insert(position.begin() + channel_axis, place[kBatch] % fixed_.groups * extents[kChannel] + place[kChannel]);
  return position;
}

Index PixelProduct::column(const Coordinates& place) const {
  return place[kBatch] % fixed_.groups * extents_[kChannel] + place[kChannel];
}

std::optional<BoxedTensor> PixelProduct::boxed(const Graph& graph, ValueId value, int64_t block) const {
  if (stages_bytes_ && !is_byte(graph[value].type)) return std::nullopt;
  const auto at = [&](const Coordinates& place) { return broadcast_position(position(place), graph[value].shape); };
  return box_up(graph, value, stages_bytes_ ? graph[value].type : DataType::F16, extents_, at, block);
}

std::vector<Layout::Level> PixelProduct::weight_steps() const {
  if (!is_conv_) return {{1}, {0}};
  std::vector<Layout::Level> levels(shape_.size());
  for (int axis = 0; Layout::Level & level : levels) level.axis = axis++;
  return levels;
}

}  // namespace infer
