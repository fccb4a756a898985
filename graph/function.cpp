#include "graph/function.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace infer {
namespace {

/// Holds every i64 and u64, so that one definition serves all the integer types.
using Wide = __int128_t;
using Bits = __uint128_t;

struct Definition {
  Function function;
  std::string_view name;
  int arity;
  double (*real)(double, double) = nullptr;
  Wide (*integer)(Wide, Wide) = nullptr;
};

Wide wrapping_product(Wide left, Wide right) {
  return static_cast<Wide>(static_cast<Bits>(left) * static_cast<Bits>(right));
}

/// A negative exponent gives the reciprocal, truncated.
Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Wide power = 1;
  for (exponent = exponent < 0 ? -exponent : exponent; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) power = wrapping_product(power, base);
    base = wrapping_product(base, base);
  }
  return power;
}

constexpr Definition real(Function function, std::string_view name, double (*body)(double, double)) {
  return {function, name, 1, body};
}

constexpr Definition any(Function function, std::string_view name, int arity, auto body) {
  return {function, name, arity, [](double x, double y) -> double { return decltype(body){}(x, y); },
          [](Wide x, Wide y) -> Wide { return decltype(body){}(x, y); }};
}

using enum Function;

constexpr std::array kDefinitions{
    any(Cast, "cast", 1, [](auto x, auto) { return x; }),
    any(BitCast, "bit_cast", 1, [](auto x, auto) { return x; }),
    real(Quantize, "quantize", [](double x, double) { return std::nearbyint(x); }),
    any(Negate, "negate", 1, [](auto x, auto) { return -x; }),
    Definition{Abs, "abs", 1, [](double x, double) { return std::fabs(x); },
               [](Wide x, Wide) { return x < 0 ? -x : x; }},
    Definition{Not, "not", 1, nullptr, [](Wide x, Wide) { return ~x; }},
    real(Floor, "floor", [](double x, double) { return std::floor(x); }),
    real(Round, "round", [](double x, double) { return std::nearbyint(x); }),
    real(Sqrt, "sqrt", [](double x, double) { return std::sqrt(x); }),
    real(Exp, "exp", [](double x, double) { return std::exp(x); }),
    real(Log, "log", [](double x, double) { return std::log(x); }),
    real(Tanh, "tanh", [](double x, double) { return std::tanh(x); }),
    real(Erf, "erf", [](double x, double) { return std::erf(x); }),
    real(Sigmoid, "sigmoid", [](double x, double) { return 1 / (1 + std::exp(-x)); }),
    real(Expm1, "expm1", [](double x, double) { return std::expm1(x); }),
    real(Log1p, "log1p", [](double x, double) { return std::log1p(x); }),
    real(Sin, "sin", [](double x, double) { return std::sin(x); }),
    real(Cos, "cos", [](double x, double) { return std::cos(x); }),
    real(Tan, "tan", [](double x, double) { return std::tan(x); }),
    real(Asin, "asin", [](double x, double) { return std::asin(x); }),
    real(Acos, "acos", [](double x, double) { return std::acos(x); }),
    real(Atan, "atan", [](double x, double) { return std::atan(x); }),
    real(Sinh, "sinh", [](double x, double) { return std::sinh(x); }),
    real(Cosh, "cosh", [](double x, double) { return std::cosh(x); }),
    real(Asinh, "asinh", [](double x, double) { return std::asinh(x); }),
    real(Acosh, "acosh", [](double x, double) { return std::acosh(x); }),
    real(Atanh, "atanh", [](double x, double) { return std::atanh(x); }),
    any(Add, "add", 2, [](auto x, auto y) { return x + y; }),
    any(Subtract, "subtract", 2, [](auto x, auto y) { return x - y; }),
    Definition{Multiply, "multiply", 2, [](double x, double y) { return x * y; }, wrapping_product},
    Definition{Divide, "divide", 2, [](double x, double y) { return x / y; },
               [](Wide x, Wide y) { return y == 0 ? 0 : x / y; }},
    Definition{Remainder, "remainder", 2, [](double x, double y) { return std::fmod(x, y); },
               [](Wide x, Wide y) { return y == 0 ? 0 : x % y; }},
    Definition{Power, "power", 2, [](double x, double y) { return std::pow(x, y); }, integer_power},
    any(Minimum, "minimum", 2, [](auto x, auto y) { return x < y || std::isnan(static_cast<double>(x)) ? x : y; }),
    any(Maximum, "maximum", 2, [](auto x, auto y) { return x > y || std::isnan(static_cast<double>(x)) ? x : y; }),
    Definition{And, "and", 2, nullptr, [](Wide x, Wide y) { return x & y; }},
    Definition{Or, "or", 2, nullptr, [](Wide x, Wide y) { return x | y; }},
    Definition{Xor, "xor", 2, nullptr, [](Wide x, Wide y) { return x ^ y; }},
    Definition{ShiftLeft, "shift_left", 2, nullptr, [](Wide x, Wide y) { return x << y; }},
    Definition{ShiftRight, "shift_right", 2, nullptr, [](Wide x, Wide y) { return x >> y; }},
    any(Equal, "equal", 2, [](auto x, auto y) { return x == y; }),
    any(Less, "less", 2, [](auto x, auto y) { return x < y; }),
    any(LessEqual, "less_equal", 2, [](auto x, auto y) { return x <= y; }),
    Definition{Where, "where", 3},
};

static_assert(std::ranges::all_of(kDefinitions, [](const Definition& row) {
  return &row == &kDefinitions.at(static_cast<size_t>(row.function));
}));

const Definition& definition(Function function) { return kDefinitions.at(static_cast<size_t>(function)); }

}  // namespace

std::string_view name_of(Function function) { return definition(function).name; }
int arity_of(Function function) { return definition(function).arity; }
bool is_comparison(Function function) { return function == Equal || function == Less || function == LessEqual; }

bool accepts(Function function, DataType type) {
  if (type == DataType::String) return function == Where || function == Equal;
  const Definition& row = definition(function);
  return function == Where || (is_float(type) ? row.real != nullptr : row.integer != nullptr);
}

Scalar apply(Function function, DataType type, std::span<const Scalar> operands) {
  if (function == Where) return operands[to_integer(operands[0]) != 0 ? 1 : 2];
  if (function == Not && type == DataType::Bool) return 1 - to_integer(operands[0]);
  if (function == ShiftLeft || function == ShiftRight) {
    if (const int64_t distance = to_integer(operands[1]); distance < 0 || distance >= bits_of(type)) return int64_t{0};
  }
  if (is_float(type)) return definition(function).real(to_double(operands.front()), to_double(operands.back()));
  const auto widen = [&](Scalar value) -> Wide {
    return type == DataType::U64 ? Wide{static_cast<uint64_t>(to_integer(value))} : Wide{to_integer(value)};
  };
  return static_cast<int64_t>(definition(function).integer(widen(operands.front()), widen(operands.back())));
}

}  // namespace infer
