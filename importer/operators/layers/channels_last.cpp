#include "importer/operators/families.hpp"
#include "importer/operators/layers/sliding.hpp"
#include "importer/operators/notation.hpp"

// ONNX Runtime's operators for images with their channels last. Each is a usual one between two views, which cost
// nothing, since layouts are chosen later.

namespace infer {
namespace {

Value to_channels_first(Value x) { return move_axis(x, x.rank() - 1, 1); }
Value to_channels_last(Value x) { return move_axis(x, 1, x.rank() - 1); }

/// What operator `type` gives once the inputs at `images` have their channels first.
Value with_channels_first(const OnnxNode& node, std::string_view type, std::initializer_list<size_t> images) {
  Items inputs = node.items();
  for (const size_t which : images) {
    if (node.has_input(which)) inputs[which] = to_channels_first(node.input(which));
  }
  return to_channels_last(as_tensor(node.lower_as(type, inputs)[0]));
}

Value quantized_convolution_in_either_order(const OnnxNode& node) {
  return node.flag("channels_last") ? with_channels_first(node, "QLinearConv", {0})
                                    : as_tensor(node.lower_as("QLinearConv", node.items())[0]);
}

/// `x` has its channels first.
Value activated_group_norm(const OnnxNode& node, Value x) {
  const int64_t groups = node.count("groups");
  const Value grouped = reshape_axes(x, 1, 2, {groups, x.extent(1) / groups});
  const std::vector<int> axes = axis_range(2, grouped.rank());
  const Value centred = grouped - mean(grouped, axes, true);
  const Value standard = centred * (1 / sqrt(mean(centred * centred, axes, true) + node.real("epsilon", 1e-5)));
  const Value y = reshape(standard, x.shape()) * append_axes(node.input(1, 1), 2) + append_axes(node.input(2, 1), 2);
  return node.flag("activation") ? y * sigmoid(y) : y;
}

Items skip_group_norm(const OnnxNode& node) {
  const bool is_last = node.flag("channels_last", true);
  const auto image = [&](Value x) { return x.rank() != 4 ? append_axes(x, 2) : is_last ? to_channels_first(x) : x; };
  Value x = image(node.input(0, 4));
  for (const size_t addend : {3, 4}) {
    if (node.has_input(addend)) x = x + image(node.input(addend));
  }
  const Value y = activated_group_norm(node, x);
  return is_last ? Items{to_channels_last(y), to_channels_last(x)} : Items{y, x};
}

}  // namespace

OperatorTable channels_last_operators() {
  using enum Arithmetic;
  constexpr std::string_view kNormAttributes = "activation=0|1 channels_last epsilon groups";
  return {
      {"com.microsoft.GroupNorm", skip_group_norm, {3, kNormAttributes}, Widened},
      {"com.microsoft.NhwcConv",
       [](const OnnxNode& node) { return with_channels_first(node, "Conv", {0, 1}); },
       {3, "group", kWindowAttributes}},
      {"com.microsoft.NhwcFusedConv",
       [](const OnnxNode& node) { return with_channels_first(node, "com.microsoft.FusedConv", {0, 3}); },
       {4, "activation activation_params group", kWindowAttributes}},
      {"com.microsoft.NhwcMaxPool",
       [](const OnnxNode& node) { return with_channels_first(node, "MaxPool", {0}); },
       {1, "ceil_mode", kWindowAttributes}},
      {"com.microsoft.QLinearConv",
       quantized_convolution_in_either_order,
       {9, "channels_last group", kWindowAttributes}},
      {"com.microsoft.SkipGroupNorm", skip_group_norm, {5, kNormAttributes}, Widened},
  };
}

}  // namespace infer
