#include "graph/index/index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "graph/error.hpp"

namespace infer {
namespace {

using Atom = Index::Atom;
using Kind = Atom::Kind;

/// first * second + third. A model's strides, pads and dilations can ask for any of them.
Extent multiply_add(Extent first, Extent second, Extent third) {
  if (first.is_open() || second.is_open() || third.is_open()) return first * second + third;
  // Leaves room to negate a number, and to subtract one from another.
  constexpr int64_t kLimit = int64_t{1} << 61;
  int64_t result = 0;
  if (__builtin_mul_overflow(int64_t{first}, int64_t{second}, &result) ||
      __builtin_add_overflow(result, int64_t{third}, &result) || result > kLimit || result < -kLimit) {
    throw ModelError("a position in a tensor is too far out to address");
  }
  return result;
}

bool is_same(Extent left, Extent right) { return std::is_eq(compare_forms(left, right)); }

/// At most either.
Extent lesser(Extent left, Extent right) {
  if (surely_at_most(left, right)) return left;
  return surely_at_most(right, left) ? right : Extent(std::min(left.range().low, right.range().low));
}

Extent greater(Extent left, Extent right) { return -lesser(-left, -right); }

/// Of a compound atom, given those of its operands.
Reach reach_of(const Atom& atom, Reach left, Reach right) {
  switch (atom.kind) {
    case Kind::Quotient: return {floor_div(left.low, atom.divisor), floor_div(left.high, atom.divisor)};
    case Kind::Remainder: {
      const Extent base = floor_div(left.low, atom.divisor) * atom.divisor;
      return surely_less(left.high - base, atom.divisor) ? Reach{left.low - base, left.high - base}
                                                         : Reach{0, atom.divisor - 1};
    }
    // Either operand bounds the far end. The right one is mostly a limit that something is clamped to.
    case Kind::Minimum:
      return {lesser(left.low, right.low), surely_less(left.high, right.high) ? left.high : right.high};
    case Kind::Maximum:
      return {surely_less(right.low, left.low) ? left.low : right.low, greater(left.high, right.high)};
    default: {
      const int64_t most = std::max<int64_t>({left.high.range().high, right.high.range().high, 0});
      return {0, static_cast<int64_t>(std::bit_ceil<uint64_t>(most + 1)) - 1};
    }
  }
}

Reach sum_of_reaches(const Index& index, const auto& reach_of_atom) {
  Reach sum{index.constant_part(), index.constant_part()};
  for (const auto& [factor, atom] : index.terms()) {
    const Reach part = reach_of_atom(*atom);
    const bool rises = factor >= 0;
    sum.low = multiply_add(factor, rises ? part.low : part.high, sum.low);
    sum.high = multiply_add(factor, rises ? part.high : part.low, sum.high);
  }
  return sum;
}

Reach narrowed_reach(const Index& index, std::span<const Range> variables) {
  return sum_of_reaches(index, [&](const Atom& atom) {
    if (atom.kind != Kind::Variable) {
      return reach_of(atom, narrowed_reach(atom.left, variables), narrowed_reach(atom.right, variables));
    }
    return atom.number < std::ssize(variables) ? Reach{variables[atom.number].low, variables[atom.number].high}
                                               : atom.reach;
  });
}

/// Applies a compound atom's operation. No numerator is negative, so this serves integers as well as expressions.
template <class Number>
Number combine(Kind kind, Extent divisor, const Number& left, const Number& right) {
  using std::max;
  using std::min;
  switch (kind) {
    case Kind::Quotient: return left / divisor;
    case Kind::Remainder: return left % divisor;
    case Kind::Minimum: return min(left, right);
    case Kind::Maximum: return max(left, right);
    default: return left ^ right;
  }
}

std::string format_atom(const Atom& atom, const Index::Notation& notation) {
  if (atom.kind == Kind::Variable) return notation.variable(atom.number);
  const auto operand = [&](const Index& index) {
    const auto terms = index.terms();
    const bool is_product =
        terms.empty() || (terms.size() == 1 && terms[0].factor > 0 && is_same(index.constant_part(), 0));
    return is_product ? index.format(notation) : "(" + index.format(notation) + ")";
  };
  const std::string left = operand(atom.left);
  switch (atom.kind) {
    case Kind::Quotient: return fmt::format("{} / {}", left, notation.number(atom.divisor));
    case Kind::Remainder: return fmt::format("{} % {}", left, notation.number(atom.divisor));
    case Kind::Minimum: return fmt::format("({0} < {1} ? {0} : {1})", left, operand(atom.right));
    case Kind::Maximum: return fmt::format("({0} > {1} ? {0} : {1})", left, operand(atom.right));
    default: return fmt::format("({} ^ {})", left, operand(atom.right));
  }
}

/// The atom, if `index` is one atom of this kind plus a constant.
const Atom* sole_atom(const Index& index, Kind kind) {
  const auto terms = index.terms();
  return terms.size() == 1 && is_same(terms[0].factor, 1) && terms[0].atom->kind == kind ? terms[0].atom.get()
                                                                                         : nullptr;
}

}  // namespace

std::strong_ordering Atom::operator<=>(const Atom& other) const {
  if (const auto order = std::tie(kind, number) <=> std::tie(other.kind, other.number); order != 0) return order;
  if (const auto order = compare_forms(divisor, other.divisor); order != 0) return order;
  if (const auto order = left <=> other.left; order != 0) return order;
  if (const auto order = right <=> other.right; order != 0) return order;
  // That of any other atom follows from the rest, but also from what was known when it was made.
  return kind == Kind::Variable ? compare_forms(reach.high, other.reach.high) : std::strong_ordering::equal;
}

Index Index::of(Atom atom) {
  if (atom.kind != Kind::Variable) atom.reach = reach_of(atom, atom.left.reach(), atom.right.reach());
  if (surely_equal(atom.reach.low, atom.reach.high)) return atom.reach.low;
  Index index;
  index.terms_.push_back({1, std::make_shared<const Atom>(std::move(atom))});
  return index;
}

Index Index::variable(int number, Extent extent) {
  return of({.kind = Kind::Variable, .number = number, .reach = {0, extent < 1 ? Extent(0) : extent - 1}});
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
      if (is_same(place->factor, 0)) sum.terms_.erase(place);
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
      // An open divisor may have been pinned to 1.
      if (!is_digit || high == low || !is_same(high_factor, multiply_add(factor, low->divisor, 0))) continue;
      const Index quotient = low->left / low->divisor;
      const Index digit = of(*high);
      const Index rest = merge(*this, merge(digit * -high_factor, of(*low) * -factor));
      if (quotient == digit) return rest + low->left * factor;
      if (high->kind == Kind::Remainder && quotient % high->divisor == digit) {
        const Index joined = low->left % multiply_add(low->divisor, high->divisor, 0);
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

Index operator*(const Index& index, Extent factor) {
  if (is_same(factor, 0)) return 0;
  Index product = index;
  product.constant_ = multiply_add(index.constant_, factor, 0);
  for (Index::Term& term : product.terms_) term.factor = multiply_add(term.factor, factor, 0);
  return product;
}

/// {whole, rest} with *this = whole * divisor + rest, where rest is never negative. If its least value is fixed, and
/// the divisor too, it lies below that.
std::pair<Index, Index> Index::split(Extent divisor) const {
  Index whole;
  Index rest = constant_;
  for (const Term& term : terms_) {
    if (surely_multiple(term.factor, divisor)) {
      whole.terms_.push_back({floor_div(term.factor, divisor), term.atom});
    } else {
      rest.terms_.push_back(term);
    }
  }
  const Extent least = rest.reach().low;
  // A quotient that does not come out even would only be clutter.
  const bool stays = (least.is_open() || divisor.is_open()) && least.range().low >= 0 &&
                     !surely_less(least - floor_div(least, divisor).range().low * divisor, divisor) &&
                     !surely_multiple(least, divisor);
  if (!stays) whole.constant_ = floor_div(least, divisor);
  rest.constant_ -= whole.constant_ * divisor;
  return {whole, rest};
}

Index operator/(const Index& index, Extent divisor) {
  const auto [whole, rest] = index.split(divisor);
  if (surely_less(rest.reach().high, divisor)) return whole;
  for (const Index::Term& term : rest.terms_) {
    const Extent common = common_factor(term.factor, divisor);
    if (is_same(common, 1)) continue;
    const auto [coarse, fine] = rest.split(common);
    if (surely_less(fine.reach().high, common)) return whole + coarse / (divisor / common);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Quotient)) {
    return whole + (inner->left + Index(rest.constant_) * inner->divisor) / multiply_add(inner->divisor, divisor, 0);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && is_same(rest.constant_, 0) && surely_multiple(inner->divisor, divisor)) {
    return whole + inner->left / divisor % (inner->divisor / divisor);
  }
  return whole + Index::of({.kind = Kind::Quotient, .divisor = divisor, .left = rest});
}

Index operator%(const Index& index, Extent divisor) {
  Index rest = index.split(divisor).second;
  if (surely_less(rest.reach().high, divisor)) return rest;
  for (const Index::Term& term : rest.terms_) {
    const Extent common = common_factor(term.factor, divisor);
    if (is_same(common, 1)) continue;
    const auto [coarse, fine] = rest.split(common);
    if (surely_less(fine.reach().high, common)) return Index::merge(coarse % (divisor / common) * common, fine);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && surely_multiple(inner->divisor, divisor)) {
    return (inner->left + rest.constant_) % divisor;
  }
  return Index::of({.kind = Kind::Remainder, .divisor = divisor, .left = rest});
}

Index operator^(const Index& left, const Index& right) {
  if (left.is_constant() && right.is_constant()) return int64_t{left.constant_} ^ int64_t { right.constant_ };
  if (left == 0 || right == 0) return left + right;
  return Index::of({.kind = Kind::Xor, .left = left, .right = right});
}

Index min(const Index& left, const Index& right) {
  const Range difference = (left - right).range();
  if (difference.high <= 0) return left;
  if (difference.low >= 0) return right;
  const Extent least = lesser(left.reach().low, right.reach().low);
  return Index::of({.kind = Kind::Minimum, .left = left - least, .right = right - least}) + least;
}

Index max(const Index& left, const Index& right) {
  const Range difference = (left - right).range();
  if (difference.high <= 0) return right;
  if (difference.low >= 0) return left;
  const Extent least = lesser(left.reach().low, right.reach().low);
  return Index::of({.kind = Kind::Maximum, .left = left - least, .right = right - least}) + least;
}

std::strong_ordering Index::operator<=>(const Index& other) const {
  if (const auto order = compare_forms(constant_, other.constant_); order != 0) return order;
  return std::lexicographical_compare_three_way(
      terms_.begin(), terms_.end(), other.terms_.begin(), other.terms_.end(), [](const Term& left, const Term& right) {
        const auto order = compare_forms(left.factor, right.factor);
        return order != 0 || left.atom == right.atom ? order : *left.atom <=> *right.atom;
      });
}

bool Index::depends_on(int variable) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    const Atom& atom = *term.atom;
    return atom.kind == Kind::Variable ? atom.number == variable
                                       : atom.left.depends_on(variable) || atom.right.depends_on(variable);
  });
}

bool Index::is_multiple_of(Extent divisor) const {
  return surely_multiple(constant_, divisor) &&
         std::ranges::all_of(terms_, [&](const Term& term) { return surely_multiple(term.factor, divisor); });
}

std::optional<Extents> Index::strides(int count) const {
  Extents factors(count);
  for (const auto& [factor, atom] : terms_) {
    if (atom->kind != Kind::Variable || atom->number >= count) return std::nullopt;
    factors[atom->number] += factor;
  }
  return factors;
}

Reach Index::reach() const {
  return sum_of_reaches(*this, [](const Atom& atom) { return atom.reach; });
}

Range Index::range() const {
  const auto [low, high] = reach();
  return {low.range().low, high.range().high};
}

Range Index::range(std::span<const Range> variables) const {
  const auto [low, high] = narrowed_reach(*this, variables);
  return {low, high};
}

int64_t Index::evaluate(std::span<const int64_t> variables) const {
  int64_t sum = constant_;
  for (const auto& [factor, atom] : terms_) {
    sum += int64_t{factor} *
           (atom->kind == Kind::Variable
                ? variables[atom->number]
                : combine(atom->kind, atom->divisor, atom->left.evaluate(variables), atom->right.evaluate(variables)));
  }
  return sum;
}

Index Index::substitute(std::span<const Index> variables) const {
  Index sum = constant_;
  for (const auto& [factor, atom] : terms_) {
    const Index part =
        atom->kind == Kind::Variable
            ? variables[atom->number]
            : combine(atom->kind, atom->divisor, atom->left.substitute(variables), atom->right.substitute(variables));
    sum = sum + part * factor;
  }
  return sum;
}

Index Index::with_extents(const std::function<Extent(Extent)>& replace) const {
  if (!is_open()) return *this;
  Index sum = replace(constant_);
  for (const auto& [factor, atom] : terms_) {
    Index part;
    if (atom->kind == Kind::Variable) {
      part = variable(atom->number, replace(atom->reach.high) + 1);
    } else {
      const Index left = atom->left.with_extents(replace);
      part = combine(atom->kind, replace(atom->divisor), left, atom->right.with_extents(replace));
    }
    sum = sum + part * replace(factor);
  }
  return sum;
}

void Index::visit_extents(const std::function<void(Extent)>& visit) const {
  visit(constant_);
  for (const auto& [factor, atom] : terms_) {
    visit(factor);
    visit(atom->kind == Kind::Variable ? atom->reach.high : atom->divisor);
    atom->left.visit_extents(visit);
    atom->right.visit_extents(visit);
  }
}

bool Index::is_open() const {
  return constant_.is_open() || std::ranges::any_of(terms_, [](const Term& term) {
           const Atom& atom = *term.atom;
           return term.factor.is_open() || atom.reach.high.is_open() || atom.divisor.is_open() || atom.left.is_open() ||
                  atom.right.is_open();
         });
}

Index Index::at(SymbolValues values) const {
  return with_extents([&](Extent extent) { return extent.at(values); });
}

Index Index::typical() const { return with_extents(&Extent::typical); }

std::string Index::format(const Notation& notation) const {
  std::string text;
  // An open number whose sign is not known is added, and wraps round if it is negative.
  const auto append = [&](Extent number, const std::string& multiplied) {
    const bool is_negative = number.range().high < 0;
    const Extent size = is_negative ? -number : number;
    const std::string part = multiplied.empty() ? notation.number(size)
                             : is_same(size, 1) ? multiplied
                                                : multiplied + " * " + notation.number(size);
    if (text.empty()) {
      text = is_negative ? "0 - " + part : part;
    } else {
      text += (is_negative ? " - " : " + ") + part;
    }
  };
  for (const auto& [factor, atom] : terms_) append(factor, format_atom(*atom, notation));
  if (!is_same(constant_, 0) || terms_.empty()) append(constant_, "");
  return text;
}

std::string Index::to_string() const {
  return format({.variable = [](int number) { return fmt::format("i{}", number); }, .number = formula_text});
}

}  // namespace infer
