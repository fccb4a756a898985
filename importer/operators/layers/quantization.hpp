#pragma once

#include <optional>

#include "importer/onnx_node.hpp"

namespace infer {

/// Integers with the f32 scale and the zero point that give them their meaning, each one number or one for each column.
struct QuantizedTensor {
  Value data;
  Value scale;
  std::optional<Value> zero_point;
};

/// The inputs at these places.
QuantizedTensor quantized_input(const OnnxNode& node, size_t data, size_t scale, size_t zero_point);

/// The f32 matrix product of what they stand for, summed exactly in integers.
Value real_product(const QuantizedTensor& left, const QuantizedTensor& right);

}  // namespace infer
