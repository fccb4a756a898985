#pragma once

#include <optional>

#include "graph/builder/builder.hpp"

// The one form of quantization, for imported operators and for calibration alike. Quantized tensors are plain integers,
// and scales and zero points are operands that broadcast to them.

namespace infer {

/// `x`, which is in units of the scale already, rounded to even, moved by the zero point and saturated to `type`.
Value to_quantized(Value x, std::optional<Value> zero_point, DataType type);
Value quantize(Value x, Value scale, std::optional<Value> zero_point, DataType type);

/// `data` less its zero point, in `type`.
Value centred(Value data, std::optional<Value> zero_point, DataType type);
/// The f32 values that `data` stands for.
Value dequantize(Value data, Value scale, std::optional<Value> zero_point);

/// The arguments with which `to_quantized` gives `quantized`, a Quantize.
struct Unrounded {
  Value x;
  Value zero_point;
};
Unrounded unrounded(Value quantized);

}  // namespace infer
