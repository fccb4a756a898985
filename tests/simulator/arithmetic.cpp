// Instructions that compute with a lane's registers. The approximate ones are exact here.

#include <cmath>

#include "machine.hpp"

namespace simulator {
namespace {

/// `function` takes and gives floats, or doubles.
template <size_t count>
Action on_floats(const Statement& statement, auto function) {
  const auto of_halves = [=](auto... bits) -> uint64_t {
    return to_bits(static_cast<_Float16>(function(static_cast<float>(from_bits<_Float16>(bits))...)));
  };
  if (statement.has("f16x2")) {
    return lanewise<count>(statement,
                           [=](auto... bits) { return of_halves(bits...) | of_halves(bits >> 16 ...) << 16; });
  }
  if (statement.has("f16")) return lanewise<count>(statement, of_halves);
  if (statement.has("f32"))
    return lanewise<count>(statement,
                           [=](auto... bits) { return to_bits<float>(function(from_bits<float>(bits)...)); });
  return lanewise<count>(statement,
                         [=](auto... bits) { return to_bits<double>(function(from_bits<double>(bits)...)); });
}

/// `function` takes numbers of 64 bits, with a sign if the type has one.
template <size_t count>
Action on_integers(const Statement& statement, auto function) {
  const Type type = statement.type();
  if (statement.has("u16x2") || statement.has("s16x2")) {
    const auto of_shorts = [=](auto... bits) -> uint64_t {
      return function(static_cast<int64_t>(type.extended(bits))...) & 0xFFFF;
    };
    return lanewise<count>(statement,
                           [=](auto... bits) { return of_shorts(bits...) | of_shorts(bits >> 16 ...) << 16; });
  }
  if (type.kind == 's')
    return lanewise<count>(statement,
                           [=](auto... bits) { return function(static_cast<int64_t>(type.extended(bits))...); });
  return lanewise<count>(statement, [=](auto... bits) { return function(type.extended(bits)...); });
}

Action extreme_of_floats(const Statement& statement) {
  const bool is_maximum = statement.name[0] == "max";
  const bool keeps_nan = statement.has("NaN");
  if (statement.has("xorsign")) {
    return on_floats<2>(statement, [=](auto a, auto b) {
      const auto size = is_maximum ? std::fmax(std::abs(a), std::abs(b)) : std::fmin(std::abs(a), std::abs(b));
      return std::signbit(a) != std::signbit(b) ? -size : size;
    });
  }
  return on_floats<2>(statement, [=](auto a, auto b) {
    if (keeps_nan && std::isunordered(a, b)) return a + b;
    return is_maximum ? std::fmax(a, b) : std::fmin(a, b);
  });
}

Action float_arithmetic(const Statement& statement) {
  const std::string& name = statement.name[0];
  if (name == "mul" && statement.has("sat"))
    return on_floats<2>(statement, [](auto a, auto b) { return a * b > 0 ? std::min<decltype(a)>(a * b, 1) : 0; });
  if (statement.has("rz") || statement.has("rm") || statement.has("rp") || statement.has("sat")) return nullptr;
  if (name == "add") return on_floats<2>(statement, std::plus());
  if (name == "sub") return on_floats<2>(statement, std::minus());
  if (name == "mul") return on_floats<2>(statement, std::multiplies());
  if (name == "div") return on_floats<2>(statement, std::divides());
  if (name == "neg") return on_floats<1>(statement, std::negate());
  if (name == "fma") return on_floats<3>(statement, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  if (name == "abs") return on_floats<1>(statement, [](auto a) { return std::abs(a); });
  if (name == "rcp") return on_floats<1>(statement, [](auto a) { return 1 / a; });
  if (name == "sqrt") return on_floats<1>(statement, [](auto a) { return std::sqrt(a); });
  if (name == "ex2") return on_floats<1>(statement, [](auto a) { return std::exp2(a); });
  if (name == "tanh") return on_floats<1>(statement, [](auto a) { return std::tanh(a); });
  return name == "min" || name == "max" ? extreme_of_floats(statement) : nullptr;
}

Action product_of_integers(const Statement& statement) {
  const Type type = statement.type();
  const bool is_high = statement.has("hi");
  const auto product = [=](uint64_t a, uint64_t b) -> uint64_t {
    if (!is_high) return type.extended(a) * type.extended(b);
    const auto wide = [&](uint64_t bits) -> __uint128_t {
      return type.kind == 's' ? static_cast<__uint128_t>(static_cast<int64_t>(type.extended(bits)))
                              : type.extended(bits);
    };
    return wide(a) * wide(b) >> type.bits;
  };
  if (statement.name[0] == "mul") return lanewise<2>(statement, product);
  return lanewise<3>(statement, [=](uint64_t a, uint64_t b, uint64_t c) { return product(a, b) + c; });
}

Action dot_of_bytes(const Statement& statement) {
  const Type left{statement.type(1).kind, 8};
  const Type right{statement.type().kind, 8};
  return lanewise<3>(statement, [=](uint64_t a, uint64_t b, uint64_t sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += left.extended(a >> shift) * right.extended(b >> shift);
    return sum;
  });
}

Action integer_arithmetic(const Statement& statement) {
  const std::string& name = statement.name[0];
  if (statement.has("cc") || statement.has("sat")) return nullptr;
  if (name == "add") return lanewise<2>(statement, std::plus());
  if (name == "sub") return lanewise<2>(statement, std::minus());
  if (name == "neg") return lanewise<1>(statement, std::negate());
  if (name == "mul" || name == "mad") return product_of_integers(statement);
  if (name == "dp4a") return dot_of_bytes(statement);
  if (name == "min") return on_integers<2>(statement, [](auto a, auto b) { return std::min(a, b); });
  if (name == "max") return on_integers<2>(statement, [](auto a, auto b) { return std::max(a, b); });
  if (name == "abs") return on_integers<1>(statement, [](int64_t a) { return a < 0 ? -to_bits(a) : a; });
  // Lanes that are off compute too, so no operands may trap.
  const auto traps = [](auto a, auto b) { return b == 0 || (b == -1 && a == INT64_MIN); };
  if (name == "div") return on_integers<2>(statement, [=](auto a, auto b) { return traps(a, b) ? 0 : a / b; });
  if (name == "rem") return on_integers<2>(statement, [=](auto a, auto b) { return traps(a, b) ? a : a % b; });
  return nullptr;
}

uint64_t permuted_bytes(uint64_t low, uint64_t high, uint64_t choices) {
  const uint64_t bytes = high << 32 | static_cast<uint32_t>(low);
  uint64_t result = 0;
  for (int place = 0; place < 4; ++place, choices >>= 4) {
    const uint64_t byte = bytes >> (choices & 7) * 8 & 0xFF;
    result |= ((choices & 8) != 0 ? (byte >> 7) * 0xFF : byte) << place * 8;
  }
  return result;
}

Action funnel_shift(const Statement& statement) {
  const bool is_left = statement.has("l");
  const bool wraps = statement.has("wrap");
  return lanewise<3>(statement, [=](uint32_t low, uint64_t high, uint32_t count) {
    count = wraps ? count % 32 : std::min(count, 32U);
    return (high << 32 | low) >> (is_left ? 32 - count : count);
  });
}

uint64_t shifted_left(uint64_t bits, uint32_t count) { return count < 64 ? bits << count : 0; }

uint64_t shifted_right(Type type, uint64_t bits, uint32_t count) {
  if (type.kind == 's') return static_cast<int64_t>(type.extended(bits)) >> std::min(count, 63U);
  return count < 64 ? type.extended(bits) >> count : 0;
}

Action bit_operation(const Statement& statement) {
  const std::string& name = statement.name[0];
  const Type type = statement.type();
  if (name == "and") return lanewise<2>(statement, std::bit_and());
  if (name == "or") return lanewise<2>(statement, std::bit_or());
  if (name == "xor") return lanewise<2>(statement, std::bit_xor());
  if (name == "not") return lanewise<1>(statement, std::bit_not());
  if (name == "shl") return lanewise<2>(statement, [](uint64_t a, uint32_t count) { return shifted_left(a, count); });
  if (name == "shr")
    return lanewise<2>(statement, [=](uint64_t a, uint32_t count) { return shifted_right(type, a, count); });
  if (name == "shf") return funnel_shift(statement);
  if (name == "prmt" && statement.name.size() == 2) return lanewise<3>(statement, permuted_bytes);
  if (name == "popc") return lanewise<1>(statement, [=](uint64_t a) { return std::popcount(type.extended(a)); });
  if (name == "clz")
    return lanewise<1>(statement, [=](uint64_t a) { return type.bits - std::bit_width(type.extended(a)); });
  if (name == "bfe") {
    return lanewise<3>(statement, [=](uint64_t a, uint8_t start, uint8_t length) {
      return length == 0 ? 0 : Type{type.kind, std::min<int>(length, 64)}.extended(shifted_right(type, a, start));
    });
  }
  if (name == "bfi") {
    return lanewise<4>(statement, [](uint64_t field, uint64_t rest, uint8_t start, uint8_t length) {
      const uint64_t mask = shifted_left(shifted_left(1, length) - 1, start);
      return (shifted_left(field, start) & mask) | (rest & ~mask);
    });
  }
  return nullptr;
}

Action comparison(const Statement& statement) {
  enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
  static const std::map<std::string_view, int> kTests{
      {"eq", kEqual},   {"ne", kLess | kGreater},  {"lt", kLess},       {"le", kLess | kEqual},
      {"gt", kGreater}, {"ge", kGreater | kEqual}, {"nan", kUnordered}, {"num", kLess | kEqual | kGreater}};
  std::string_view test = statement.name[1];
  const bool takes_unordered = test.ends_with('u');
  if (takes_unordered) test.remove_suffix(1);
  if (!kTests.contains(test) || statement.operands.size() != 3 || statement.has("f16x2")) return nullptr;
  const int accepted = kTests.at(test) | (takes_unordered ? kUnordered : 0);
  const auto holds = [=](auto a, auto b) {
    return (accepted & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0;
  };
  const auto as = [&]<class Number>(Number /*unused*/) {
    return lanewise<2>(statement, [=](auto... bits) { return holds(from_bits<Number>(bits)...); });
  };
  const Type type = statement.type();
  if (type.kind != 'f') return on_integers<2>(statement, holds);
  return type.bits == 16 ? as(_Float16{}) : type.bits == 32 ? as(float{}) : as(double{});
}

}  // namespace

Action arithmetic(const Statement& statement) {
  if (!Type::named(statement.name.back())) return nullptr;
  if (statement.name[0] == "setp") return comparison(statement);
  if (statement.name[0] == "selp")
    return lanewise<3>(statement, [](uint64_t yes, uint64_t no, uint64_t flag) { return (flag & 1) != 0 ? yes : no; });
  if (statement.type().kind == 'f') return float_arithmetic(statement);
  const Action action = integer_arithmetic(statement);
  return action ? action : bit_operation(statement);
}

}  // namespace simulator
