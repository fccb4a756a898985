#pragma once

#include "harness.hpp"

// Small networks of the kinds that the fast kernels are made for.

namespace infer {

Value biased_conv(RandomGraph& random, Value input, const Shape& weights, const Conv& parameters,
                  const Shape& pads_after);
/// Padded by half its window.
Value same_conv(RandomGraph& random, Value input, int64_t outputs, int64_t size, int64_t stride = 1,
                int64_t groups = 1);

/// A stem, pooling, residual blocks of both kinds, and a classifier.
Graph small_network(RandomGraph& random, int64_t batch, int64_t side);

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
