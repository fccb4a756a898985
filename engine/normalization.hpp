#pragma once

#include <optional>

#include "graph/builder/builder.hpp"

namespace infer {

/// (x * scale - mean) / deviation. Each part holds one number, one a channel, or one for each element of a sample.
struct Normalization {
  std::optional<Tensor> scale;
  std::optional<Tensor> mean;
  std::optional<Tensor> deviation;

  bool is_empty() const { return !scale && !mean && !deviation; }
};

/// The maps that normalise an input on the device and give it the model's `type`. An integer is rounded and clamped.
/// Throws a UsageError for a part that does not fit.
Value normalized(Value input, DataType type, const Normalization& normalization);

/// Takes an output back to the range of pixels, by undoing each part that fits its shape.
Tensor denormalized(const Tensor& output, const Normalization& normalization);

}  // namespace infer
