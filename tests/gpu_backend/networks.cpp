#include "networks.hpp"

#include <algorithm>
#include <bit>

#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

Value linear(RandomGraph& random, Value rows, int64_t width) {
  return matmul(rows, random.weights({rows.extent(-1), width}, rows.extent(-1))) + random.constant({width}, 0.3);
}

Value layer_norm(RandomGraph& random, Value rows) {
  const Value centred = rows - mean(rows, {2}, true);
  return centred / sqrt(mean(centred * centred, {2}, true) + 1e-5) * random.constant({rows.extent(2)}, 2);
}

Value byte_scale(Value beside) { return beside.builder().scalar(DataType::F32, 1.0 / 64); }

Value integers(RandomGraph& random, DataType type, const Shape& shape, int64_t low, int64_t high) {
  return random.builder().constant(Tensor::generate(type, shape, [&](int64_t) { return random.between(low, high); }));
}

}  // namespace

Value biased_conv(RandomGraph& random, Value input, const Shape& weights, const Conv& parameters,
                  const Shape& pads_after) {
  const Value sums = conv(input, random.weights(weights, element_count(weights) / weights[0]), parameters, pads_after);
  Shape bias(weights.size() - 1, 1);
  bias[0] = weights[0];
  return sums + random.constant(bias, 0.3);
}

Value same_conv(RandomGraph& random, Value input, int64_t outputs, int64_t size, int64_t stride, int64_t groups) {
  const Shape pads(2, size / 2);
  return biased_conv(random, input, {outputs, input.extent(1) / groups, size, size},
                     {.strides = {stride, stride}, .pads = pads, .groups = groups}, pads);
}

Value pooled(Value x, const Pool& pool) {
  const auto slide = [&](int axis) {
    const Extent room = x.extent(axis) + 2 * pool.pad - pool.window + (pool.rounds_up ? 1 : 0);
    return Window{pool.window, room / pool.stride + 1, pool.stride, 1, pool.pad};
  };
  const double fill = std::max(pool.fill, to_double(lowest(x.type())));
  return reduce(pool.function, windows(x, {slide(2), slide(3)}, fill), {4, 5}, false);
}

Value dense(RandomGraph& random, Value x, int64_t columns) {
  return matmul(x, random.weights({x.extent(-1), columns}, x.extent(-1))) + random.constant({columns});
}

Value standardized_rows(Value x, const std::vector<int>& axes) {
  const Value centred = x - mean(x, axes, true);
  return centred * (1 / sqrt(mean(centred * centred, axes, true) + 1e-5));
}

Value rotated_heads(RandomGraph& random, Value x, int64_t heads, Value cosines, Value sines) {
  const int64_t features = cosines.extent(-1);
  const int64_t columns = heads * features;
  const Value all = dense(random, x, 3 * columns);
  const auto part = [&](int64_t which) {
    const Value own = slice(all, 2, which * columns, columns);
    return transpose(reshape(own, {x.extent(0), x.extent(1), heads, features}), {0, 2, 1, 3});
  };
  const auto rotated = [&](Value one) {
    const int64_t half = features / 2;
    return one * cosines + concat({-slice(one, 3, half, half), slice(one, 3, 0, half)}, 3) * sines;
  };
  const Value joined = transpose(concat({rotated(part(0)), rotated(part(1)), part(2)}, 1), {0, 2, 1, 3});
  return reshape(joined, all.shape());
}

Graph small_network(RandomGraph& random, int64_t batch, int64_t side) {
  Value x = pooled(maximum(same_conv(random, random.input({batch, 3, side, side + 3}), 64, 7, 2), 0));
  for (const int64_t stride : {1, 2}) {
    Value branch = maximum(same_conv(random, x, 128, 1), 0);
    branch = maximum(same_conv(random, branch, 128, 3, stride, stride == 1 ? 1 : 32), 0);
    x = maximum(same_conv(random, branch, 256, 1) + same_conv(random, x, 256, 1, stride), 0);
  }
  const Value expanded = clamp(same_conv(random, x, 384, 1), 0, 6);
  x = x + same_conv(random, clamp(same_conv(random, expanded, 384, 3, 1, 384), 0, 6), 256, 1);
  const Value features = reshape(mean(x, {2, 3}, true), {batch, 256});
  return random.finish({matmul(features, transpose(random.weights({70, 256}, 256), {1, 0})) + random.constant({70})});
}

Value to_bytes(Value x, ByteFormat format) {
  return quantize(x, byte_scale(x), x.builder().scalar(format.type, format.zero_point), format.type);
}

Value from_bytes(Value bytes, ByteFormat format) {
  return dequantize(bytes, byte_scale(bytes), bytes.builder().scalar(format.type, format.zero_point));
}

Value quantized_weights(RandomGraph& random, const Shape& shape, int column_axis, ByteFormat format) {
  Shape columns(shape.size(), 1);
  columns[column_axis] = shape[column_axis];
  const auto depth = static_cast<uint64_t>(element_count(shape) / shape[column_axis]);
  const Value scales =
      cast(integers(random, DataType::I8, columns, 1, 2), DataType::F32) / (64 << std::bit_width(depth) / 2);
  const Value zero_points =
      integers(random, format.type, columns, format.zero_point, format.zero_point + (format.zero_point == 0 ? 0 : 5));
  const Value bytes =
      integers(random, format.type, shape, to_integer(lowest(format.type)), to_integer(highest(format.type)));
  return dequantize(bytes, scales, zero_points);
}

Value quantized_conv(RandomGraph& random, Value input, int64_t outputs, int64_t size, int64_t stride, int64_t groups) {
  const Shape pads(2, size / 2);
  const Value sums = conv(input, quantized_weights(random, {outputs, input.extent(1) / groups, size, size}, 0),
                          {.strides = {stride, stride}, .pads = pads, .groups = groups}, pads);
  return sums + cast(integers(random, DataType::I8, {outputs, 1, 1}, -50, 90), DataType::F32) / 256;
}

Graph quantized_network(RandomGraph& random, int64_t batch, int64_t side) {
  const ByteFormat signed_bytes{DataType::I8};
  const auto rectified = [](Value x) { return requantized(maximum(x, 0)); };
  Value x = requantized(random.input({batch, 3, side, side + 3}, 2), signed_bytes);
  x = requantized(pooled(maximum(quantized_conv(random, x, 64, 7, 2), 0)));
  for (const int64_t stride : {1, 2}) {
    Value branch = rectified(quantized_conv(random, x, stride * 64, 1));
    branch = rectified(quantized_conv(random, branch, 128, 3, stride, stride == 1 ? 1 : 32));
    x = rectified(quantized_conv(random, branch, 256, 1) +
                  requantized(quantized_conv(random, x, 256, 1, stride), signed_bytes));
  }
  const Value expanded = requantized(clamp(quantized_conv(random, x, 384, 1), 0, 3));
  const Value filtered = rectified(quantized_conv(random, expanded, 384, 3, 1, 384));
  const Value last = to_bytes(x + quantized_conv(random, filtered, 256, 1), signed_bytes);
  const Value pooled = reduce(Function::Add, from_bytes(last, signed_bytes), {2, 3}, true) /
                       std::bit_ceil<uint64_t>(x.extent(2) * x.extent(3));
  const Value features = reshape(requantized(pooled, signed_bytes), {batch, 256});
  return random.finish({matmul(features, transpose(quantized_weights(random, {70, 256}, 0), {1, 0})), last});
}

Graph encoder_layer(RandomGraph& random, const EncoderSizes& sizes) {
  const int64_t width = sizes.heads * sizes.features;
  const Value input = random.input({sizes.batch, sizes.tokens, width});
  const Value all = linear(random, transpose(layer_norm(random, input), {1, 0, 2}), 3 * width);
  const auto part = [&](int64_t which, const std::vector<int>& order) {
    return transpose(
        reshape(slice(all, 2, which * width, width), {sizes.tokens, sizes.batch, sizes.heads, sizes.features}), order);
  };
  Value logits = matmul(part(0, {1, 2, 0, 3}) * 0.4, part(1, {1, 2, 3, 0}) * 0.4);
  if (sizes.is_masked) {
    // Hides half of the keys from some queries, and all of them from others.
    const Value is_hidden = less(random.input({sizes.batch, 1, 1, sizes.tokens}), random.input({sizes.tokens, 1}, 1.5));
    logits = logits + where(is_hidden, random.builder().scalar(DataType::F32, lowest(DataType::F32)), 0);
  }
  Value shares = softmax(logits, {3});
  if (sizes.is_masked) shares = where(map(Function::Not, {equal(shares, shares)}), 0, shares);
  const Value heads = matmul(shares, part(2, {1, 2, 0, 3}));
  const Value joined =
      linear(random, reshape(transpose(heads, {2, 0, 1, 3}), {sizes.tokens * sizes.batch, width}), width);
  const Value mixed = transpose(reshape(joined, {sizes.tokens, sizes.batch, width}), {1, 0, 2}) + input;
  const Value hidden = linear(random, layer_norm(random, mixed), 72);
  return random.finish({mixed + linear(random, hidden * (map(Function::Erf, {hidden / 1.41421356}) + 1) * 0.5, width)});
}

}  // namespace infer
