#include "graph/index/index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "graph/error.hpp"

namespace infer {
namespace {

using Atom = Index::Atom;
using Kind = Atom::Kind;

/// first * second + third. A model's strides, pads and dilations can ask for any of them.
int64_t multiply_add(int64_t first, int64_t second, int64_t third) {
  // Leaves room to negate a number, and to subtract one from another.
  constexpr int64_t kLimit = int64_t{1} << 61;
  int64_t result = 0;
  if (__builtin_mul_overflow(first, second, &result) || __builtin_add_overflow(result, third, &result) ||
      result > kLimit || result < -kLimit) {
    throw ModelError("a position in a tensor is too far out to address");
  }
  return result;
}

int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

Range range_of(const Atom& atom, std::span<const Range> variables) {
  if (atom.kind == Kind::Variable) return atom.number < std::ssize(variables) ? variables[atom.number] : atom.range;
  const Range left = atom.left.range(variables);
  const Range right = atom.right.range(variables);
  switch (atom.kind) {
    case Kind::Quotient: return {floor_div(left.low, atom.number), floor_div(left.high, atom.number)};
    case Kind::Remainder: {
      const int64_t base = floor_div(left.low, atom.number) * atom.number;
      return left.high - base < atom.number ? Range{left.low - base, left.high - base} : Range{0, atom.number - 1};
    }
    case Kind::Minimum: return {std::min(left.low, right.low), std::min(left.high, right.high)};
    case Kind::Maximum: return {std::max(left.low, right.low), std::max(left.high, right.high)};
    default:
      return {0, static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>({left.high, right.high, 0}) + 1)) - 1};
  }
}

/// Applies a compound atom's operation. No numerator is negative, so this serves integers as well as expressions.
template <class Number>
Number combine(const Atom& atom, const Number& left, const Number& right) {
  using std::max;
  using std::min;
  switch (atom.kind) {
    case Kind::Quotient: return left / atom.number;
    case Kind::Remainder: return left % atom.number;
    case Kind::Minimum: return min(left, right);
    case Kind::Maximum: return max(left, right);
    default: return left ^ right;
  }
}

std::string format_atom(const Atom& atom, const Index::Notation& notation) {
  if (atom.kind == Kind::Variable) return notation.variable(static_cast<int>(atom.number));
  const auto operand = [&](const Index& index) {
    const auto terms = index.terms();
    const bool is_product = terms.empty() || (terms.size() == 1 && terms[0].factor > 0 && index.constant_part() == 0);
    return is_product ? index.format(notation) : "(" + index.format(notation) + ")";
  };
  const std::string left = operand(atom.left);
  switch (atom.kind) {
    case Kind::Quotient: return fmt::format("{} / {}", left, notation.number(atom.number));
    case Kind::Remainder: return fmt::format("{} % {}", left, notation.number(atom.number));
    case Kind::Minimum: return fmt::format("({0} < {1} ? {0} : {1})", left, operand(atom.right));
    case Kind::Maximum: return fmt::format("({0} > {1} ? {0} : {1})", left, operand(atom.right));
    default: return fmt::format("({} ^ {})", left, operand(atom.right));
  }
}

/// The atom, if `index` is one atom of this kind plus a constant.
const Atom* sole_atom(const Index& index, Kind kind) {
  const auto terms = index.terms();
  return terms.size() == 1 && terms[0].factor == 1 && terms[0].atom->kind == kind ? terms[0].atom.get() : nullptr;
}

}  // namespace

Index Index::of(Atom atom) {
  atom.range = range_of(atom, {});
  if (atom.range.low == atom.range.high) return atom.range.low;
  Index index;
  index.terms_.push_back({1, std::make_shared<const Atom>(std::move(atom))});
  return index;
}

Index Index::variable(int number, int64_t extent) {
  return of({.kind = Kind::Variable, .number = number, .range = {0, std::max<int64_t>(extent, 1) - 1}});
}

Index Index::merge(const Index& left, const Index& right) {
  Index sum = left;
  sum.constant_ = multiply_add(1, left.constant_, right.constant_);
  for (const Term& term : right.terms_) {
    const auto place = std::ranges::find_if(sum.terms_, [&](const Term& other) { return *other.atom >= *term.atom; });
    if (place == sum.terms_.end() || *place->atom > *term.atom) {
      sum.terms_.insert(place, term);
    } else {
      place->factor = multiply_add(1, place->factor, term.factor);
      if (place->factor == 0) sum.terms_.erase(place);
    }
  }
  return sum;
}

/// Undoes one split into digits: x / c * c + x % c is x, and x / c % d * c + x % c is x % (c * d).
std::optional<Index> Index::recombined() const {
  for (const auto& [factor, low] : terms_) {
    if (low->kind != Kind::Remainder) continue;
    for (const auto& [high_factor, high] : terms_) {
      const bool is_digit = high->kind == Kind::Quotient || high->kind == Kind::Remainder;
      if (!is_digit || high_factor != multiply_add(factor, low->number, 0)) continue;
      const Index quotient = low->left / low->number;
      const Index digit = of(*high);
      const Index rest = merge(*this, merge(digit * -high_factor, of(*low) * -factor));
      if (quotient == digit) return rest + low->left * factor;
      if (high->kind == Kind::Remainder && quotient % high->number == digit) {
        const Index joined = low->left % multiply_add(low->number, high->number, 0);
        if (joined.terms_.size() == 1) return rest + joined * factor;
      }
    }
  }
  return std::nullopt;
}

Index operator+(const Index& left, const Index& right) {
  Index sum = Index::merge(left, right);
  if (left.is_constant() || right.is_constant()) return sum;
  return sum.recombined().value_or(sum);
}

Index operator*(const Index& index, int64_t factor) {
  if (factor == 0) return 0;
  Index product = index;
  product.constant_ = multiply_add(index.constant_, factor, 0);
  for (Index::Term& term : product.terms_) term.factor = multiply_add(term.factor, factor, 0);
  return product;
}

/// {whole, rest} with *this = whole * divisor + rest, where the least value of rest lies in [0, divisor).
std::pair<Index, Index> Index::split(int64_t divisor) const {
  Index whole;
  Index rest = constant_;
  for (const Term& term : terms_) {
    if (term.factor % divisor == 0) {
      whole.terms_.push_back({term.factor / divisor, term.atom});
    } else {
      rest.terms_.push_back(term);
    }
  }
  whole.constant_ = floor_div(rest.range().low, divisor);
  rest.constant_ -= whole.constant_ * divisor;
  return {whole, rest};
}

Index operator/(const Index& index, int64_t divisor) {
  const auto [whole, rest] = index.split(divisor);
  if (rest.range().high < divisor) return whole;
  for (const Index::Term& term : rest.terms_) {
    const int64_t common = std::gcd(term.factor, divisor);
    if (common == 1) continue;
    const auto [coarse, fine] = rest.split(common);
    if (fine.range().high < common) return whole + coarse / (divisor / common);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Quotient)) {
    return whole + (inner->left + Index(rest.constant_) * inner->number) / multiply_add(inner->number, divisor, 0);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && rest.constant_ == 0 && inner->number % divisor == 0) {
    return whole + inner->left / divisor % (inner->number / divisor);
  }
  return whole + Index::of({.kind = Kind::Quotient, .number = divisor, .left = rest});
}

Index operator%(const Index& index, int64_t divisor) {
  Index rest = index.split(divisor).second;
  if (rest.range().high < divisor) return rest;
  for (const Index::Term& term : rest.terms_) {
    const int64_t common = std::gcd(term.factor, divisor);
    if (common == 1) continue;
    const auto [coarse, fine] = rest.split(common);
    if (fine.range().high < common) return Index::merge(coarse % (divisor / common) * common, fine);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder); inner != nullptr && inner->number % divisor == 0) {
    return (inner->left + rest.constant_) % divisor;
  }
  return Index::of({.kind = Kind::Remainder, .number = divisor, .left = rest});
}

Index operator^(const Index& left, const Index& right) {
  if (left.is_constant() && right.is_constant()) return left.constant_ ^ right.constant_;
  if (left == 0 || right == 0) return left + right;
  return Index::of({.kind = Kind::Xor, .left = left, .right = right});
}

Index min(const Index& left, const Index& right) {
  const Range difference = (left - right).range();
  if (difference.high <= 0) return left;
  if (difference.low >= 0) return right;
  const int64_t least = std::min(left.range().low, right.range().low);
  return Index::of({.kind = Kind::Minimum, .left = left - least, .right = right - least}) + least;
}

Index max(const Index& left, const Index& right) {
  const Range difference = (left - right).range();
  if (difference.high <= 0) return right;
  if (difference.low >= 0) return left;
  const int64_t least = std::min(left.range().low, right.range().low);
  return Index::of({.kind = Kind::Maximum, .left = left - least, .right = right - least}) + least;
}

std::strong_ordering Index::operator<=>(const Index& other) const {
  if (constant_ != other.constant_) return constant_ <=> other.constant_;
  return std::lexicographical_compare_three_way(
      terms_.begin(), terms_.end(), other.terms_.begin(), other.terms_.end(), [](const Term& left, const Term& right) {
        return left.factor != right.factor || left.atom == right.atom ? left.factor <=> right.factor
                                                                      : *left.atom <=> *right.atom;
      });
}

bool Index::depends_on(int variable) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    const Atom& atom = *term.atom;
    return atom.kind == Kind::Variable ? atom.number == variable
                                       : atom.left.depends_on(variable) || atom.right.depends_on(variable);
  });
}

bool Index::is_multiple_of(int64_t divisor) const { return split(divisor).second == 0; }

std::optional<std::vector<int64_t>> Index::strides(int count) const {
  std::vector<int64_t> factors(count);
  for (const auto& [factor, atom] : terms_) {
    if (atom->kind != Kind::Variable || atom->number >= count) return std::nullopt;
    factors[atom->number] += factor;
  }
  return factors;
}

Range Index::range() const { return range({}); }

Range Index::range(std::span<const Range> variables) const {
  Range sum{constant_, constant_};
  for (const auto& [factor, atom] : terms_) {
    const Range part = variables.empty() ? atom->range : range_of(*atom, variables);
    sum.low = multiply_add(factor, factor > 0 ? part.low : part.high, sum.low);
    sum.high = multiply_add(factor, factor > 0 ? part.high : part.low, sum.high);
  }
  return sum;
}

int64_t Index::evaluate(std::span<const int64_t> variables) const {
  int64_t sum = constant_;
  for (const auto& [factor, atom] : terms_) {
    sum += factor * (atom->kind == Kind::Variable
                         ? variables[atom->number]
                         : combine(*atom, atom->left.evaluate(variables), atom->right.evaluate(variables)));
  }
  return sum;
}

Index Index::substitute(std::span<const Index> variables) const {
  Index sum = constant_;
  for (const auto& [factor, atom] : terms_) {
    const Index part = atom->kind == Kind::Variable
                           ? variables[atom->number]
                           : combine(*atom, atom->left.substitute(variables), atom->right.substitute(variables));
    sum = sum + part * factor;
  }
  return sum;
}

std::string Index::format(const Notation& notation) const {
  std::string text;
  const auto append = [&](int64_t sign, const std::string& part) {
    if (text.empty()) {
      text = sign < 0 ? "0 - " + part : part;
    } else {
      text += (sign < 0 ? " - " : " + ") + part;
    }
  };
  for (const auto& [factor, atom] : terms_) {
    const int64_t size = std::abs(factor);
    append(factor, format_atom(*atom, notation) + (size == 1 ? "" : " * " + notation.number(size)));
  }
  if (constant_ != 0 || terms_.empty()) append(constant_, notation.number(std::abs(constant_)));
  return text;
}

std::string Index::to_string() const {
  return format({.variable = [](int number) { return fmt::format("i{}", number); },
                 .number = [](int64_t value) { return std::to_string(value); }});
}

}  // namespace infer
