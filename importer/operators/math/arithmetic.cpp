#include <limits>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

using enum Function;

template <Function function>
Value unary(const OnnxNode& node) {
  return map(function, {node.input(0)});
}

/// Before opset 7, the second operand could line up with any axis of the first.
Value second_operand(const OnnxNode& node) {
  const Value operand = node.input(1);
  if (!node.flag("broadcast") || !node.has("axis")) return operand;
  const int rank = node.input(0).rank();
  return append_axes(operand, rank - node.axis(rank) - operand.rank());
}

template <Function function>
Value binary(const OnnxNode& node) {
  return map(function, {node.input(0), second_operand(node)});
}

template <Function function>
Value mirrored(const OnnxNode& node) {
  return map(function, {second_operand(node), node.input(0)});
}

template <Function function>
Value variadic(const OnnxNode& node) {
  Value result = node.input(0);
  for (size_t which = 1; which < node.items().size(); ++which) result = map(function, {result, node.input(which)});
  return result;
}

/// Integers are whole already.
template <Value (*rounding)(Value)>
Value rounded(const OnnxNode& node) {
  return is_float(node.input(0).type()) ? rounding(node.input(0)) : node.input(0);
}

Value onnx_power(const OnnxNode& node) {
  const Value base = node.input(0);
  const Value exponent = second_operand(node);
  if (exponent.node().is_literal() && exponent.rank() <= base.rank()) {
    const double number = to_double(node.read(exponent).at(0));
    if (number == 1) return base;
    if (number == 2) return base * base;
    if (number == 3) return base * base * base;
  }
  const DataType type = !is_float(base.type()) && is_float(exponent.type()) ? DataType::F64 : base.type();
  return cast(power(cast(base, type), cast(exponent, type)), base.type());
}

Value modulo(const OnnxNode& node) {
  const Value divisor = node.input(1);
  const Value rest = node.input(0) % divisor;
  if (node.flag("fmod") || is_unsigned(rest.type())) return rest;
  return where(equal(rest, 0) | equal(less(rest, 0), less(divisor, 0)), rest, rest + divisor);
}

Value sign(const OnnxNode& node) {
  const Value x = node.input(0);
  return where(less(0, x), Operand(1).like(x), where(less(x, 0), -1, x));
}

Value is_infinite(const OnnxNode& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value x = node.input(0);
  return (equal(x, kInfinity) & node.flag("detect_positive", true)) |
         (equal(x, -kInfinity) & node.flag("detect_negative", true));
}

Value bit_shift(const OnnxNode& node) {
  return map(node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? ShiftLeft : ShiftRight,
             {node.input(0), node.input(1)});
}

Value clip(const OnnxNode& node) {
  Value x = node.input(0);
  if (node.has("min")) x = maximum(x, node.real("min"));
  if (node.has_input(1)) x = maximum(x, node.input(1));
  if (node.has("max")) x = minimum(x, node.real("max"));
  if (node.has_input(2)) x = minimum(x, node.input(2));
  return x;
}

}  // namespace

OperatorTable arithmetic_operators() {
  using enum Arithmetic;
  return {
      {"Abs", unary<Abs>},
      {"Acos", unary<Acos>},
      {"Acosh", unary<Acosh>},
      {"Add", binary<Add>},
      {"And", binary<And>},
      {"Asin", unary<Asin>},
      {"Asinh", unary<Asinh>},
      {"Atan", unary<Atan>},
      {"Atanh", unary<Atanh>},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<And>},
      {"BitwiseNot", unary<Not>},
      {"BitwiseOr", binary<Or>},
      {"BitwiseXor", binary<Xor>},
      {"Ceil", rounded<ceil>},
      {"Clip", clip},
      {"Cos", unary<Cos>},
      {"Cosh", unary<Cosh>},
      {"Div", binary<Divide>},
      {"Equal", binary<Equal>},
      {"Erf", unary<Erf>},
      {"Exp", unary<Exp>},
      {"Floor", rounded<floor>},
      {"Greater", mirrored<Less>},
      {"GreaterOrEqual", mirrored<LessEqual>},
      {"IsInf", is_infinite, Widened},
      {"IsNaN", [](const OnnxNode& node) { return is_nan(node.input(0)); }, Widened},
      {"Less", binary<Less>},
      {"LessOrEqual", binary<LessEqual>},
      {"Log", unary<Log>},
      {"Max", variadic<Maximum>},
      {"Mean", [](const OnnxNode& node) { return variadic<Add>(node) / node.items().size(); }, Widened},
      {"Min", variadic<Minimum>},
      {"Mod", modulo},
      {"Mul", binary<Multiply>},
      {"Neg", unary<Negate>},
      {"Not", unary<Not>},
      {"Or", binary<Or>},
      {"Pow", onnx_power, Widened},
      {"Reciprocal", [](const OnnxNode& node) { return 1 / node.input(0); }},
      {"Round", rounded<round>},
      {"Sign", sign},
      {"Sin", unary<Sin>},
      {"Sinh", unary<Sinh>},
      {"Sqrt", unary<Sqrt>},
      {"Sub", binary<Subtract>},
      {"Sum", variadic<Add>},
      {"Tan", unary<Tan>},
      {"Where", [](const OnnxNode& node) { return where(node.input(0), node.input(1), node.input(2)); }},
      {"Xor", binary<Xor>},
  };
}

}  // namespace infer
