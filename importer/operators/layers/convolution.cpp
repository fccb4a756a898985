#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/layers/sliding.hpp"
#include "importer/operators/math/activation.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

Value with_bias(Value y, std::optional<Value> bias) {
  return bias ? y + append_axes(reshape(*bias, {y.extent(1)}), y.rank() - 2) : y;
}

Value convolution(const OnnxNode& node) {
  return with_bias(convolve(node, node.input(0), node.input(1)), node.optional_input(2));
}

Value fused_convolution(const OnnxNode& node) {
  const Value y = plus(convolution(node), node.optional_input(3));
  if (!node.has("activation")) return y;
  const std::vector<double> parameters = node.reals("activation_params");
  std::span<const double> alphas = parameters;
  std::span<const double> betas = alphas.subspan(alphas.empty() ? 0 : 1);
  return activate(node.text("activation"), y, alphas, betas);
}

/// A transposed convolution's weights [channels, outputs / groups, window...] as those of a plain one.
Value flipped_weights(Value weights, int64_t groups) {
  if (weights.extent(0) % groups != 0)
    throw ModelError("{} groups do not divide {} channels", groups, weights.extent(0));
  const Value grouped = reshape_axes(weights, 0, 1, {groups, weights.extent(0) / groups});
  Value flipped = merge_axes(move_axis(grouped, 2, 1), 0, 2);
  for (const int axis : axis_range(2, weights.rank())) flipped = flip(flipped, axis);
  return flipped;
}

Value transposed_convolution(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value weights = node.input(1, x.rank());
  const std::vector<Slide> slides = declared_slides(node, extents(weights, 2, x.rank()));
  const std::vector<int64_t> extra = axis_list(node, "output_padding", slides.size(), 0);
  const std::string_view padding = node.choice("auto_pad");
  const std::vector<int64_t> wanted = node.integers("output_shape");

  Conv parameters{.groups = node.count("group", 1)};
  Extents pads_after;
  for (int axis = 0; Slide slide : slides) {
    const Extent extent = x.extent(axis + 2);
    if (!wanted.empty() || padding.starts_with("SAME")) {
      const Extent stretched = element_count(Extents{extent, slide.stride});
      const Extent full = stretched - slide.stride + slide.reach() + extra[axis];
      // Some exporters list the batch and the channels too.
      const Extent size =
          wanted.empty() ? stretched : bounded(wanted.at(wanted.size() - slides.size() + axis), "output_shape", 0);
      slide.pad = std::max<Extent>(full - size + (padding == "SAME_UPPER" ? 0 : 1), 0) / 2;
      slide.pad_after = full - size - slide.pad;
    }
    parameters.spreads.push_back(slide.stride);
    parameters.dilations.push_back(slide.dilation);
    parameters.pads.push_back(slide.reach() - 1 - slide.pad);
    pads_after.push_back(slide.reach() - 1 - slide.pad_after + extra[axis++]);
  }
  return with_bias(conv(x, flipped_weights(weights, parameters.groups), parameters, pads_after),
                   node.optional_input(2));
}

Items causal_convolution(const OnnxNode& node) {
  const bool has_channels_last = node.flag("channels_last");
  const auto turned = [&](Value x) { return has_channels_last ? transposed(x) : x; };
  const Value x = turned(node.input(0, 3));
  const Value weights = node.input(1, 3);
  const int64_t dilation = node.count("dilation", 1);
  const int64_t memory = (weights.extent(2) - 1) * dilation;
  const Value padded = node.has_input(3) ? concat({turned(node.input(3, 3)), x}, 2) : pad_axis(x, 2, memory, 0, 0.0);
  const Value y =
      with_bias(conv(padded, weights, {.dilations = {dilation}, .groups = x.extent(1)}), node.optional_input(2));
  const bool is_activated = node.choice("activation") != "none";
  return {turned(is_activated ? y * sigmoid(y) : y), turned(slice(padded, 2, x.extent(2), memory))};
}

/// Adds up overlapping blocks, which is a transposed convolution that sends each channel to its own tap.
Value columns_to_image(const OnnxNode& node) {
  const Value columns = node.input(0, 3);
  const Extents image = node.read(node.input(1)).integers();
  const Extents block = node.read(node.input(2)).integers();
  for (const int64_t extent : image) bounded(extent, "the image's extent", 1);
  Conv parameters;
  Extents counts;
  Extents pads_after;
  for (size_t axis = 0; const Slide& slide : slides_over(node, image, block)) {
    counts.push_back(slide.count);
    parameters.spreads.push_back(slide.stride);
    parameters.dilations.push_back(slide.dilation);
    parameters.pads.push_back(slide.reach() - 1 - slide.pad);
    pads_after.push_back(image[axis++] + slide.pad - (slide.count - 1) * slide.stride - 1);
  }
  const int64_t taps = element_count(block);
  const Extents square{taps, taps};
  const Value identity =
      cast(equal(positions(node.builder(), square, 0), positions(node.builder(), square, 1)), columns.type());
  const Value weights = flipped_weights(insert_axis(reshape_axes(identity, 1, 2, block), 1), 1);
  const Extents planes{columns.extent(0), columns.extent(1) / taps};
  const Value x = reshape_axes(reshape_axes(columns, 2, 3, counts), 0, 2, {element_count(planes), taps});
  return reshape_axes(conv(x, weights, parameters, pads_after), 0, 2, planes);
}

}  // namespace

OperatorTable convolution_operators() {
  return {
      {"CausalConvWithState", causal_convolution, {4, "activation=none|silu|swish"}, Arithmetic::Widened},
      {"Col2Im", columns_to_image, {3, "dilations pads strides"}},
      {"Conv", convolution, {3, "group", kWindowAttributes}},
      {"ConvTranspose", transposed_convolution, {3, "group output_padding output_shape", kWindowAttributes}},
      {"com.microsoft.CausalConvWithState",
       causal_convolution,
       {4, "activation=none|silu|swish channels_last dilation ndim=1 state_window=0"},
       Arithmetic::Widened},
      {"com.microsoft.FusedConv", fused_convolution, {4, "activation activation_params group", kWindowAttributes}},
  };
}

}  // namespace infer
