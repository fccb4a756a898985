#include <algorithm>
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
  // A size stays one formula this way, where a comparison would take a plan for each outcome. The sum must be exact.
  const auto is_small = [](Extent number) { return surely_less(0, number) && surely_less(number, 1 << 23); };
  if (const auto divisors = divisor.sizes(); rest.sizes() && divisors && std::ranges::all_of(*divisors, is_small)) {
    return (rest + divisor) % divisor;
  }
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
  const Value x = node.input(0);
  const Value distance = node.input(1);
  if (node.choice("direction") == "LEFT") return map(ShiftLeft, {x, distance});
  if (is_unsigned(x.type())) return map(ShiftRight, {x, distance});
  // However far it is shifted, a negative number keeps its sign.
  const int farthest = bits_of(x.type()) - 1;
  return map(ShiftRight, {x, where(less(distance, 0), farthest, minimum(distance, farthest))});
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
      {"Abs", unary<Abs>, {1}},
      {"Acos", unary<Acos>, {1}},
      {"Acosh", unary<Acosh>, {1}},
      {"Add", binary<Add>, {2, "axis broadcast"}},
      {"And", binary<And>, {2, "axis broadcast"}},
      {"Asin", unary<Asin>, {1}},
      {"Asinh", unary<Asinh>, {1}},
      {"Atan", unary<Atan>, {1}},
      {"Atanh", unary<Atanh>, {1}},
      {"BitShift", bit_shift, {2, "direction=LEFT|RIGHT"}},
      {"BitwiseAnd", binary<And>, {2}},
      {"BitwiseNot", unary<Not>, {1}},
      {"BitwiseOr", binary<Or>, {2}},
      {"BitwiseXor", binary<Xor>, {2}},
      {"Ceil", rounded<ceil>, {1}},
      {"Clip", clip, {3, "max min"}},
      {"Cos", unary<Cos>, {1}},
      {"Cosh", unary<Cosh>, {1}},
      {"Div", binary<Divide>, {2, "axis broadcast"}},
      {"Equal", binary<Equal>, {2, "axis broadcast"}},
      {"Erf", unary<Erf>, {1}},
      {"Exp", unary<Exp>, {1}},
      {"Floor", rounded<floor>, {1}},
      {"Greater", mirrored<Less>, {2, "axis broadcast"}},
      {"GreaterOrEqual", mirrored<LessEqual>, {2}},
      {"IsInf", is_infinite, {1, "detect_negative detect_positive"}, Widened},
      {"IsNaN", [](const OnnxNode& node) { return is_nan(node.input(0)); }, {1}, Widened},
      {"Less", binary<Less>, {2, "axis broadcast"}},
      {"LessOrEqual", binary<LessEqual>, {2}},
      {"Log", unary<Log>, {1}},
      {"Max", variadic<Maximum>, {kVariadic}},
      {"Mean", [](const OnnxNode& node) { return variadic<Add>(node) / node.items().size(); }, {kVariadic}, Widened},
      {"Min", variadic<Minimum>, {kVariadic}},
      {"Mod", modulo, {2, "fmod"}},
      {"Mul", binary<Multiply>, {2, "axis broadcast"}},
      {"Neg", unary<Negate>, {1}},
      {"Not", unary<Not>, {1}},
      {"Or", binary<Or>, {2, "axis broadcast"}},
      {"Pow", onnx_power, {2, "axis broadcast"}, Widened},
      {"Reciprocal", [](const OnnxNode& node) { return 1 / node.input(0); }, {1}},
      {"Round", rounded<round>, {1}},
      {"Sign", sign, {1}},
      {"Sin", unary<Sin>, {1}},
      {"Sinh", unary<Sinh>, {1}},
      {"Sqrt", unary<Sqrt>, {1}},
      {"Sub", binary<Subtract>, {2, "axis broadcast"}},
      {"Sum", variadic<Add>, {kVariadic}},
      {"Tan", unary<Tan>, {1}},
      {"Where", [](const OnnxNode& node) { return where(node.input(0), node.input(1), node.input(2)); }, {3}},
      {"Xor", binary<Xor>, {2, "axis broadcast"}},
      {"com.microsoft.BiasAdd", variadic<Add>, {3}},
      {"com.microsoft.GatedAdd",
       [](const OnnxNode& node) { return node.input(0) + node.input(1) * node.input(2); },
       {3}},
  };
}

}  // namespace infer
