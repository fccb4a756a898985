#pragma once

#include <limits>

#include "harness.hpp"

// Small networks of the kinds that the fast kernels are made for.

namespace infer {

Value biased_conv(RandomGraph& random, Value input, const Shape& weights, const Conv& parameters,
                  const Shape& pads_after);
/// Padded by half its window.
Value same_conv(RandomGraph& random, Value input, int64_t outputs, int64_t size, int64_t stride = 1,
                int64_t groups = 1);

struct Pool {
  int64_t window = 3;
  int64_t pad = 1;
  bool rounds_up = false;
  double fill = -std::numeric_limits<double>::infinity();
  int64_t stride = 2;
  Function function = Function::Maximum;
};
Value pooled(Value x, const Pool& pool = {});

/// A linear layer with a bias.
Value dense(RandomGraph& random, Value x, int64_t columns);
/// A norm without gains or offsets.
Value standardized_rows(Value x, const std::vector<int>& axes);

/// Queries, keys and values from one linear layer, side by side again after a rotary embedding of the first two. The
/// tables have a row for each token, and a head's features.
Value rotated_heads(RandomGraph& random, Value x, int64_t heads, Value cosines, Value sines);

/// A stem, pooling, residual blocks of both kinds, and a classifier.
Graph small_network(RandomGraph& random, int64_t batch, int64_t side);

/// Bytes and their zero point. All scales here are powers of two, so that every order of arithmetic gives the same
/// bits.
struct ByteFormat {
  DataType type = DataType::U8;
  int64_t zero_point = 0;
};
Value to_bytes(Value x, ByteFormat format = {});
Value from_bytes(Value bytes, ByteFormat format = {});
inline Value requantized(Value x, ByteFormat format = {}) { return from_bytes(to_bytes(x, format), format); }
/// Dequantized weights with a scale for each position along `column_axis`. `format` has the first one's zero point, and
/// unless that is 0, the others have their own.
Value quantized_weights(RandomGraph& random, const Shape& shape, int column_axis, ByteFormat format = {DataType::I8});
Value quantized_conv(RandomGraph& random, Value input, int64_t outputs, int64_t size, int64_t stride = 1,
                     int64_t groups = 1);

/// The layers of `small_network`, with bytes between them.
Graph quantized_network(RandomGraph& random, int64_t batch, int64_t side);

struct EncoderSizes {
  int64_t batch;
  int64_t heads;
  int64_t tokens;
  int64_t features;
  bool is_masked;
};

/// A transformer's layer as PyTorch exports it: tokens first, and the scale split between queries and keys.
Graph encoder_layer(RandomGraph& random, const EncoderSizes& sizes);

}  // namespace infer
