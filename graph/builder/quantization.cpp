#include "graph/builder/quantization.hpp"

#include "graph/builder/expressions.hpp"

namespace infer {

using enum DataType;

Value to_quantized(Value x, std::optional<Value> zero_point, DataType type) {
  x = cast(x, F32);
  // An odd zero point would turn ties the other way, if it came before the rounding.
  if (zero_point && !is_filled_with(*zero_point, 0)) x = map(Function::Round, {x}) + cast(*zero_point, F32);
  return x.builder().add(Map{Function::Quantize}, {x}, type, x.shape());
}

Value quantize(Value x, Value scale, std::optional<Value> zero_point, DataType type) {
  return to_quantized(x / scale, zero_point, type);
}

Value centred(Value data, std::optional<Value> zero_point, DataType type) {
  const Value wide = cast(data, type);
  return zero_point && !is_filled_with(*zero_point, 0) ? wide - cast(*zero_point, type) : wide;
}

Value dequantize(Value data, Value scale, std::optional<Value> zero_point) {
  return centred(data, zero_point, F32) * cast(scale, F32);
}

Unrounded unrounded(Value quantized) {
  const Value x = quantized.input(0);
  if (x.node().is(Function::Add) && x.input(0).node().is(Function::Round)) return {x.input(0).input(0), x.input(1)};
  return {x, x.builder().scalar(x.type(), 0.0)};
}

}  // namespace infer
