#pragma once

#include <vector>

#include "graph/builder/builder.hpp"

namespace infer {

/// What `layer`, a Conv or a MatMul, gives for a dequantized `operand` once its weights are quantized too: to i8, with
/// a scale for each output channel.
///
/// The operand's channels have been multiplied by `factors`, and had `means` before that. Either may be empty. All the
/// work on the weights is a constant expression, which the device computes at load.
Value quantized_layer(Value layer, Value operand, const std::vector<double>& factors, const std::vector<double>& means);

/// An f32 vector that broadcasts along `axis` of a tensor of `rank`.
Value along_axis(Builder& builder, const std::vector<double>& numbers, int axis, int rank);

}  // namespace infer
