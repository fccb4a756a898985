// An integer to the power of a float is computed in f64, which holds more of its digits. Without f64, a whole exponent
// still gives the exact power, and any other has a float's precision.

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/builder/expressions.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

using enum DataType;

/// What an f64 was made of, if it was not one all along.
std::optional<Value> before_widening(Value value) {
  if (value.node().is(Function::Cast) && value.input(0).type() != F64) return value.input(0);
  return value.node().is<Constant>() ? std::optional(value) : std::nullopt;
}

bool is_whole(Value value) {
  const auto* constant = value.node().as<Constant>();
  if (constant == nullptr) return !is_float(value.type());
  return std::ranges::all_of(constant->tensor.doubles(), [](double number) { return number == std::round(number); });
}

Value truncated_power(Value base, Value exponent) {
  // OpenCL's pow may be 16 units off in the last place, which would truncate the square root of 9 to 2.
  constexpr double kError = 0x1p-19;
  const Value power = map(Function::Power, {cast(base, F32), exponent});
  const Value nearest = map(Function::Round, {power});
  const Value rough = where(less(map(Function::Abs, {power - nearest}), power * kError), nearest, power);
  const Value exact = map(Function::Power, {cast(base, I64), cast(exponent, I64)});
  return where(equal(map(Function::Floor, {exponent}), exponent), exact, cast(rough, I64));
}

Value without_doubles(Value value) {
  if (!value.node().is(Function::Cast) || is_float(value.type())) return value;
  const Value power = value.input(0);
  if (!power.node().is(Function::Power) || power.type() != F64) return value;
  const std::optional<Value> base = before_widening(power.input(0));
  const std::optional<Value> exponent = before_widening(power.input(1));
  if (!base || !exponent || !is_whole(*base)) return value;
  return cast(truncated_power(*base, cast(*exponent, F32)), value.type());
}

}  // namespace

Graph avoid_doubles(const Graph& graph, const Target& target) {
  return target.has_doubles() ? graph : rewrite(graph, [](Value copy, ValueId) { return without_doubles(copy); });
}

}  // namespace infer
