#include "importer/operators/math/cast.hpp"

#include "graph/data/float_format.hpp"
#include "importer/operators/data/number_text.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// F8E8M0 is an f32's exponent, so rounding is a carry out of the mantissa.
Value to_power_of_two(const OnnxNode& node, Value x) {
  constexpr int kMantissaBits = 23;
  constexpr int kNan = 255;
  const std::string_view mode = node.choice("round_mode");
  const int carry = mode == "up" ? (1 << kMantissaBits) - 1 : mode == "nearest" ? 1 << (kMantissaBits - 1) : 0;
  x = abs(cast(x, DataType::F32));
  const Value exponent = map(Function::ShiftRight, {bit_cast(x, DataType::U32) + carry, kMantissaBits});
  const Value code = where(is_nan(x), kNan, minimum(exponent, node.flag("saturate", true) ? kNan - 1 : kNan));
  return bit_cast(cast(code, DataType::U8), DataType::F8E8M0);
}

}  // namespace

Value converted(const OnnxNode& node, Value x, DataType type) {
  if (x.type() == type) return x;
  if (type == DataType::String) {
    return node.compute(
        {x}, [](const std::vector<Tensor>& operands) { return std::vector{numbers_as_text(operands[0])}; })[0];
  }
  if (x.type() == DataType::String) {
    // The narrow floats have rules for rounding, which apply below.
    const DataType parsed = is_float(type) && type != DataType::F64 ? DataType::F32 : type;
    x = node.compute({x}, [parsed](const std::vector<Tensor>& operands) {
      return std::vector{numbers_from_text(operands[0], parsed)};
    })[0];
  }
  if (type == DataType::F8E8M0) return to_power_of_two(node, x);
  return node.flag("saturate", true) ? saturating_cast(x, type) : cast(x, type);
}

Value saturating_cast(Value x, DataType type) {
  const std::optional<FloatFormat> format = float_format(type);
  if (!format || format->bits() != 8) return cast(x, type);
  const double greatest = format->decode(format->greatest_code());
  return cast(clamp(x.type() == DataType::F64 ? x : cast(x, DataType::F32), -greatest, greatest), type);
}

OperatorTable cast_operators() {
  return {
      {"BitCast", [](const OnnxNode& node) { return bit_cast(node.input(0), node.type("to")); }, {1, "to:type"}},
      {"Cast",
       [](const OnnxNode& node) { return converted(node, node.input(0), node.type("to")); },
       {1, "round_mode=up|down|nearest saturate to:type"}},
      {"CastLike",
       [](const OnnxNode& node) { return converted(node, node.input(0), node.input(1).type()); },
       {2, "round_mode=up|down|nearest saturate"}},
  };
}

}  // namespace infer
