#include "importer/operators/layers/quantization.hpp"

#include <algorithm>

#include "graph/builder/quantization.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/layers/pooling.hpp"
#include "importer/operators/layers/sliding.hpp"
#include "importer/operators/math/cast.hpp"
#include "importer/operators/math/matrix.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

using enum DataType;

/// A scale or zero point that is one number or a vector, with `after` axes behind it.
Value shaped(Value given, int after) {
  return given.size() == 1 ? reshape(given, {}) : given.rank() == 1 ? append_axes(given, after) : given;
}

std::optional<Value> parameter(const OnnxNode& node, size_t which, int after = 0) {
  return node.has_input(which) ? std::optional(shaped(node.input(which), after)) : std::nullopt;
}

Value scale(const OnnxNode& node, size_t which, int after = 0) { return cast(shaped(node.input(which), after), F32); }

/// QuantizeLinear's or DequantizeLinear's scale or zero point, shaped to broadcast against the data.
Value aligned(const OnnxNode& node, size_t which) {
  const Value x = node.input(0);
  const Value given = node.input(which);
  if (given.size() == 1) return reshape(given, {});
  const int axis = node.axis(x.rank(), 1);
  if (node.integer("block_size", 0) == 0) return append_axes(given, x.rank() - 1 - axis);
  return repeat_each(given, axis, node.count("block_size"), x.extent(axis));
}

std::optional<Value> aligned_zero_point(const OnnxNode& node) {
  return node.has_input(2) ? std::optional(aligned(node, 2)) : std::nullopt;
}

Value quantize_linear(const OnnxNode& node) {
  const DataType type = node.has_input(2) ? node.input(2).type() : node.type("output_dtype", U8);
  const DataType precision = node.type("precision", is_float(node.input(1).type()) ? node.input(1).type() : F32);
  const DataType arithmetic = bits_of(precision) < 16 ? F32 : precision;
  const Value x = cast(node.input(0), arithmetic) / cast(aligned(node, 1), arithmetic);
  if (!is_float(type)) return to_quantized(x, aligned_zero_point(node), type);
  const Value shifted = node.has_input(2) ? x + cast(aligned(node, 2), arithmetic) : x;
  return node.flag("saturate", true) ? saturating_cast(shifted, type) : cast(shifted, type);
}

Value dequantize_linear(const OnnxNode& node) {
  const Value y = dequantize(node.input(0), aligned(node, 1), aligned_zero_point(node));
  return cast(y, node.type("output_dtype", node.input(1).type()));
}

QuantizedTensor quantized_dynamically(Value x) {
  const std::vector<int> axes = axis_range(0, x.rank());
  const Value least = minimum(reduce(Function::Minimum, x, axes, false), 0);
  const Value range = maximum(reduce(Function::Maximum, x, axes, false), 0) - least;
  const Value step = where(equal(range, 0), 1, range / 255);
  const Value zero_point = to_quantized(-least / step, std::nullopt, U8);
  return {quantize(x, step, zero_point, U8), step, zero_point};
}

Items dynamic_quantize_linear(const OnnxNode& node) {
  const QuantizedTensor y = quantized_dynamically(node.input(0));
  return {y.data, y.scale, *y.zero_point};
}

/// The places of an operand and its zero point among a node's inputs.
struct Quantized {
  size_t data;
  size_t zero_point;
};

/// Padding stands for the zero point, since that is subtracted first.
Value integer_convolution(const OnnxNode& node, Quantized x, Quantized weights) {
  const Value filters = node.input(weights.data);
  return convolve(node, centred(node.input(x.data), parameter(node, x.zero_point), I32),
                  centred(filters, parameter(node, weights.zero_point, filters.rank() - 1), I32));
}

Value integer_product(const OnnxNode& node, Quantized left, Quantized right) {
  const DataType type = is_float(node.input(left.data).type()) ? F32 : I32;
  return matrix_product(centred(node.input(left.data), parameter(node, left.zero_point, 1), type),
                        centred(node.input(right.data), parameter(node, right.zero_point), type));
}

Value requantize(const OnnxNode& node, Value x, size_t zero_point, DataType fallback) {
  const DataType type = node.has_input(zero_point) ? node.input(zero_point).type() : fallback;
  return is_float(type) ? saturating_cast(x, type) : to_quantized(x, parameter(node, zero_point, 1), type);
}

Value quantized_convolution(const OnnxNode& node) {
  const Value sums = integer_convolution(node, {0, 2}, {3, 5});
  const int after = sums.rank() - 2;
  const Value factor = scale(node, 1) * scale(node, 4, after) / scale(node, 6);
  return requantize(node, cast(plus(sums, parameter(node, 8, after)), F32) * factor, 7, U8);
}

Value quantized_product(const OnnxNode& node) {
  const Value factor = scale(node, 1, 1) * scale(node, 4) / scale(node, 6, 1);
  return requantize(node, cast(integer_product(node, {0, 2}, {3, 5}), F32) * factor, 7, U8);
}

/// The real values of the input at `first`, which its scale and its zero point follow.
Value real_input(const OnnxNode& node, size_t first) {
  return dequantize(node.input(first), scale(node, first + 1), parameter(node, first + 2));
}

/// Quantizes `y` by the scale at `first` and the zero point after it.
Value quantized_output(const OnnxNode& node, Value y, size_t first) {
  return requantize(node, y / scale(node, first), first + 1, node.input(0).type());
}

template <Function function>
Value quantized_binary(const OnnxNode& node) {
  return quantized_output(node, map(function, {real_input(node, 0), real_input(node, 3)}), 6);
}

Value quantized_global_average(const OnnxNode& node) {
  const Value x = real_input(node, 0);
  const int first = node.flag("channels_last") ? 1 : 2;
  return quantized_output(node, mean(x, axis_range(first, first + x.rank() - 2), true), 3);
}

Value quantized_average(const OnnxNode& node) {
  const Value x = real_input(node, 0);
  const int channels = node.flag("channels_last") ? x.rank() - 1 : 1;
  return quantized_output(node, move_axis(average_pool(node, move_axis(x, channels, 1)), 1, channels), 3);
}

Value quantized_leaky_relu(const OnnxNode& node) {
  const Value x = real_input(node, 0);
  return quantized_output(node, where(less(x, 0), x * node.real("alpha", 0.01), x), 3);
}

Value quantized_softmax(const OnnxNode& node) {
  const Value x = real_input(node, 0);
  const int axis = node.axis(x.rank(), -1);
  return quantized_output(node, softmax(x, axis_range(axis, node.integer("opset") < 13 ? x.rank() : axis + 1)), 3);
}

/// Without a scale for it, the result is a float.
Value quantized_gemm(const OnnxNode& node) {
  const auto operand = [&](Quantized place, const char* flag) {
    const Value data = node.input(place.data, 2);
    return centred(node.flag(flag) ? transposed(data) : data, parameter(node, place.zero_point), I32);
  };
  const Value sums = plus(matmul(operand({0, 2}, "transA"), operand({3, 5}, "transB")), node.optional_input(6));
  const Value factor = scaled(scale(node, 1), node.real("alpha", 1)) * scale(node, 4);
  if (!node.has_input(7)) return cast(sums, F32) * factor;
  return requantize(node, cast(sums, F32) * (factor / scale(node, 7)), 8, node.input(0).type());
}

Value quantized_concat(const OnnxNode& node) {
  std::vector<Value> parts;
  for (size_t first = 2; first < node.items().size(); first += 3) parts.push_back(real_input(node, first));
  return quantized_output(node, concat(parts, node.axis(node.input(2).rank())), 0);
}

/// ONNX Runtime's fusions of a product of integers with the steps around it.
Value dynamic_quantized_product(const OnnxNode& node) {
  return plus(real_product(quantized_dynamically(node.input(0)), quantized_input(node, 1, 2, 3)),
              node.optional_input(4));
}

Value integer_product_to_float(const OnnxNode& node) {
  return plus(real_product(quantized_input(node, 0, 2, 4), quantized_input(node, 1, 3, 5)), node.optional_input(6));
}

Value quantized_where(const OnnxNode& node) {
  const Value chosen = where(node.input(0), real_input(node, 1), real_input(node, 4));
  return requantize(node, chosen / scale(node, 7), 8, node.input(1).type());
}

Items quantized_embedding(const OnnxNode& node) {
  // Five tables and vectors, then the mask, then a scale for each of the five, and then a zero point.
  Items inputs = node.items();
  inputs.resize(8);
  for (size_t which = 2; which < 7; ++which) {
    if (!node.has_input(which)) continue;
    inputs[which] = dequantize(node.input(which), scale(node, which + 6), parameter(node, which + 11));
  }
  return node.lower_as("com.microsoft.EmbedLayerNormalization", inputs);
}

}  // namespace

QuantizedTensor quantized_input(const OnnxNode& node, size_t data, size_t scale, size_t zero_point) {
  return {node.input(data), infer::scale(node, scale), parameter(node, zero_point)};
}

Value real_product(const QuantizedTensor& left, const QuantizedTensor& right) {
  const Value sums =
      matrix_product(centred(left.data, left.zero_point, I32), centred(right.data, right.zero_point, I32));
  return cast(sums, F32) * (left.scale * right.scale);
}

OperatorTable quantization_operators() {
  return {
      {"ConvInteger",
       [](const OnnxNode& node) { return integer_convolution(node, {0, 2}, {1, 3}); },
       {4, "group", kWindowAttributes}},
      {"DequantizeLinear", dequantize_linear, {3, "axis block_size output_dtype:type"}},
      {"DynamicQuantizeLinear", dynamic_quantize_linear, {1}},
      {"MatMulInteger", [](const OnnxNode& node) { return integer_product(node, {0, 2}, {1, 3}); }, {4}},
      {"QLinearConv", quantized_convolution, {9, "group", kWindowAttributes}},
      {"QLinearMatMul", quantized_product, {8}},
      {"QuantizeLinear", quantize_linear, {3, "axis block_size output_dtype:type precision saturate"}},
      {"com.microsoft.DequantizeLinear", dequantize_linear, {3, "axis"}},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantized_product, {5}},
      {"com.microsoft.MatMulIntegerToFloat", integer_product_to_float, {7}, Arithmetic::Widened},
      {"com.microsoft.QEmbedLayerNormalization", quantized_embedding, {18, "epsilon"}},
      {"com.microsoft.QGemm", quantized_gemm, {9, "alpha transA transB"}},
      {"com.microsoft.QLinearAdd", quantized_binary<Function::Add>, {8}},
      {"com.microsoft.QLinearAveragePool",
       quantized_average,
       {5, "ceil_mode channels_last count_include_pad", kWindowAttributes}},
      {"com.microsoft.QLinearConcat", quantized_concat, {kVariadic, "axis"}},
      {"com.microsoft.QLinearGlobalAveragePool", quantized_global_average, {5, "channels_last"}},
      {"com.microsoft.QLinearLeakyRelu", quantized_leaky_relu, {5, "alpha"}},
      {"com.microsoft.QLinearMul", quantized_binary<Function::Multiply>, {8}},
      {"com.microsoft.QLinearSigmoid",
       [](const OnnxNode& node) { return quantized_output(node, sigmoid(real_input(node, 0)), 3); },
       {5}},
      {"com.microsoft.QLinearSoftmax", quantized_softmax, {5, "axis opset"}},
      {"com.microsoft.QLinearWhere", quantized_where, {9}},
      {"com.microsoft.QuantizeLinear", quantize_linear, {3, "axis"}},
  };
}

}  // namespace infer
