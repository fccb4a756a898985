// The algebra of open extents. guards.cpp has what is known of their values, and how more is learned.

#include "graph/sizes/symbols.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <stdexcept>

#include "graph/error.hpp"

namespace infer {
namespace {

constexpr int64_t kLargestSymbol = int64_t{1} << 30;

/// Arithmetic on such a number is no arithmetic on sizes, and could overflow a formula.
bool is_huge(int64_t number) { return number > kMostTensorElements || number < -kMostTensorElements; }

/// Whether the divisor leaves something of the terms with unknowns, and only of negative ones.
bool has_only_negative_leftovers(const Polynomial& polynomial, int64_t divisor) {
  auto leftovers = polynomial.terms() | std::views::filter([&](const auto& term) {
                     return !term.first.empty() && term.second % divisor != 0;
                   });
  return !leftovers.empty() && std::ranges::all_of(leftovers, [](const auto& term) { return term.second < 0; });
}

}  // namespace

void Symbols::require_thawed() const {
  if (is_frozen_) throw std::logic_error("a finished plan's open extent was used without the values of its symbols");
}

Polynomial Symbols::polynomial_of(Extent extent) const {
  if (!extent.is_open()) return Polynomial(extent.example_);
  if (&extent.formula_->symbols != this) throw std::logic_error("extents of different symbols have met");
  return extent.formula_->polynomial;
}

Formula& Symbols::intern(const Polynomial& polynomial) {
  require_thawed();
  const auto [entry, is_new] = interned_.try_emplace(polynomial);
  if (!is_new) return *entry->second;
  const int64_t example = polynomial.evaluate([&](int unknown) { return unknowns_[unknown].example; });
  Formula& formula = formulas_.emplace_back(Formula{*this, static_cast<int>(formulas_.size()), entry->first, example});
  entry->second = &formula;

  formula.offset = polynomial.constant();
  const Polynomial varying = polynomial - Polynomial(formula.offset);
  formula.scale = varying.content();
  formula.core = &intern(varying.divided_by(Polynomial(formula.scale)).first);
  return formula;
}

Extent Symbols::extent_of(const Polynomial& polynomial) {
  if (polynomial.is_constant()) return polynomial.constant();
  const Formula& formula = intern(polynomial);
  Extent extent = formula.example;
  if (const auto [low, high] = range_of(formula); low != high) extent.formula_ = &formula;
  return extent;
}

Extent Symbols::remembered(Operator which, Extent left, Extent right, const std::function<Extent()>& compute) {
  require_thawed();
  const std::tuple key(which, left.formula_, left.example_, right.formula_, right.example_);
  const auto known = results_.find(key);
  return known != results_.end() ? known->second : results_.emplace(key, compute()).first->second;
}

Polynomial Symbols::symbol(int number) {
  const auto [entry, is_new] = symbol_unknowns_.try_emplace(number, static_cast<int>(unknowns_.size()));
  if (is_new) unknowns_.push_back({.symbol = number, .example = examples_.at(number)});
  return Polynomial(1, {entry->second});
}

Extent Symbols::add(int64_t example) {
  constexpr Range kOpen{2, kLargestSymbol};
  if (!kOpen.contains(example)) return add_fixed(example);
  examples_.push_back(example);
  const Extent extent = extent_of(symbol(static_cast<int>(size()) - 1));
  learn({extent, kOpen});
  return extent;
}

Extent Symbols::add_fixed(int64_t example) {
  examples_.push_back(example);
  const Extent extent = extent_of(symbol(static_cast<int>(size()) - 1));
  guards_.push_back({extent, {extent.example_, extent.example_}});
  return example;
}

void Symbols::share_class(const std::set<int>& numbers) {
  if (numbers.size() < 2) return;
  const int largest = std::ranges::max(numbers, {}, [&](int number) { return examples_.at(number); });
  const Range shared = size_class(examples_[largest]);
  // One of them reaches the class if one of these quotients is not 0.
  Extent quotients;
  for (const int number : numbers) {
    shared_classes_[number] = shared;
    quotients += extent_of(symbol(number)) / shared.low;
  }
  guards_.push_back({quotients, {1, kUnbounded}});
}

Extent Symbols::adopt(Extent foreign) {
  if (!foreign.is_open()) return foreign;
  const Formula& formula = *foreign.formula_;
  if (const auto known = adopted_.find(&formula); known != adopted_.end()) return known->second;
  Extent total;
  if (&formula != formula.core) {
    Extent core;
    core.formula_ = formula.core;
    total = adopt(core) * formula.scale + formula.offset;
  } else {
    for (const auto& [monomial, coefficient] : formula.polynomial.terms()) {
      Extent term = coefficient;
      for (const int unknown : monomial) term *= adopt_unknown(formula.symbols, unknown);
      total += term;
    }
    narrow(total, formula.learned);
    if (total.range().low == total.range().high) total = total.example_;
  }
  return adopted_.emplace(&formula, total).first->second;
}

Extent Symbols::adopt_unknown(const Symbols& owner, int number) {
  const Unknown& foreign = owner.unknowns_[number];
  if (foreign.learned.low == foreign.learned.high) return foreign.learned.low;
  if (const auto known = adopted_unknowns_.find(&foreign); known != adopted_unknowns_.end()) return known->second;
  Extent own;
  if (!foreign.symbol) {
    const Extent numerator = adopt(foreign.numerator);
    own = floor_div(numerator, adopt(foreign.denominator));
  } else if (foreign.definition) {
    own = adopt(*foreign.definition);
  } else {
    own = extent_of(symbol(*foreign.symbol));
    Unknown& unknown = unknowns_[symbol_unknowns_.at(*foreign.symbol)];
    unknown.alignment = foreign.alignment;
    unknown.is_alignment_known = foreign.is_alignment_known;
    narrow(own, foreign.learned);
    if (purpose_ == Purpose::Plan) {
      const auto shared = shared_classes_.find(*foreign.symbol);
      const bool is_shared = shared != shared_classes_.end();
      guards_.push_back({own, is_shared ? Range{0, shared->second.high} : size_class(own.example_)});
      narrow(own, guards_.back().range);
    }
    if (foreign.alignment > 1) {
      const Extent blocks = floor_div(own, foreign.alignment);
      narrow(blocks * foreign.alignment, own.range());
      own = blocks * foreign.alignment;
    }
  }
  narrow(own, foreign.learned);
  if (own.range().low == own.range().high) own = own.example_;
  return adopted_unknowns_.emplace(&foreign, own).first->second;
}

Extent Symbols::sum(Extent left, Extent right) {
  if (!left.is_open()) std::swap(left, right);
  if (!right.is_open() && right.example_ == 0) return left;
  if (!right.is_open() && is_huge(right.example_ / 4)) {
    return static_cast<int64_t>(static_cast<uint64_t>(left.pinned()) + static_cast<uint64_t>(right.example_));
  }
  return remembered(Operator::Sum, left, right, [&] { return extent_of(polynomial_of(left) + polynomial_of(right)); });
}

Extent Symbols::product(Extent left, Extent right) {
  if (!left.is_open()) std::swap(left, right);
  if (!right.is_open() && right.example_ == 1) return left;
  return remembered(Operator::Product, left, right,
                    [&] { return extent_of(polynomial_of(left) * polynomial_of(right)); });
}

Extent Symbols::quotient(Extent value, Extent divisor) {
  if (divisor < 1) throw ModelError("a size is divided by zero");
  if (!divisor.is_open() && divisor.example_ == 1) return value;
  return remembered(Operator::Quotient, value, divisor, [&]() -> Extent {
    if (value.range().low >= 0 && surely_less(value, divisor)) return 0;
    // Two values lie on a line. So the halves of a padding that follows parity add up to it again.
    if (const auto [low, high] = value.range(); high == low + 1 && !divisor.is_open()) {
      return floor_div(low, divisor) + (value - low) * (floor_div(high, divisor) - floor_div(low, divisor));
    }
    const Polynomial numerator = polynomial_of(value);
    // -x / 8 is then -((x + 7) / 8), as a window's count has it, and not 7 * x / 8 - x.
    if (!divisor.is_open() && has_only_negative_leftovers(numerator, divisor))
      return -floor_div(divisor - 1 - value, divisor);
    const auto [whole, remainder] = numerator.divided_by(polynomial_of(divisor));
    const Extent rest = extent_of(remainder);
    // The sign of the rest may change from run to run, which is no reason for another plan.
    if (rest.range().low < 0 && rest.range().high >= 0 && value >= 0) return uneven_quotient(value, divisor);
    if (rest < 0) return extent_of(whole) - uneven_quotient(-rest - 1, divisor) - 1;
    return extent_of(whole) + uneven_quotient(rest, divisor);
  });
}

/// The value is not negative.
Extent Symbols::uneven_quotient(Extent value, Extent divisor) {
  if (surely_less(value, divisor)) return 0;
  if (!value.is_open() && !divisor.is_open()) return value / divisor;
  const Polynomial numerator = polynomial_of(value);
  // Quotients of quotients can double a formula's text with each layer of a model.
  constexpr int64_t kMostTerms = 1000;
  if (count_terms(numerator) > kMostTerms) return int64_t{value} / divisor;
  const int64_t offset = numerator.constant();
  if (!divisor.is_open() && value.is_open()) {
    // (x * c + r) / (d * c) is (x + r / c) / d.
    if (const int64_t common = std::gcd(value.formula_->scale, divisor.example_); common > 1) {
      return floor_div(extent_of(numerator.divided_by(Polynomial(common)).first), divisor / common);
    }
    // (x / c + r) / d is (x + r * c) / (c * d).
    const Polynomial::Monomial& last = numerator.terms().rbegin()->first;
    const Unknown& inner = unknowns_[last[0]];
    if (numerator == Polynomial(1, {last[0]}) + Polynomial(offset) && !inner.symbol && !inner.denominator.is_open()) {
      return floor_div(inner.numerator + inner.denominator * offset, inner.denominator * divisor);
    }
  }
  const auto [entry, is_new] =
      quotient_unknowns_.try_emplace({numerator, polynomial_of(divisor)}, static_cast<int>(unknowns_.size()));
  if (is_new) {
    unknowns_.push_back({.numerator = value, .denominator = divisor, .example = value.example_ / divisor.example_});
  }
  return extent_of(Polynomial(1, {entry->second}));
}

int64_t Symbols::count_terms(const Polynomial& polynomial) const {
  int64_t count = std::ssize(polynomial.terms());
  for (const auto& [monomial, coefficient] : polynomial.terms()) {
    for (const int number : monomial) {
      const Unknown& unknown = unknowns_[number];
      count += count_terms(polynomial_of(unknown.numerator)) + count_terms(polynomial_of(unknown.denominator));
    }
  }
  return count;
}

bool Symbols::divides(Extent divisor, Extent value) { return surely_equal(common_factor(value, divisor), divisor); }

Extent Symbols::common_factor(Extent first, Extent second) {
  return remembered(Operator::CommonFactor, first, second, [&]() -> Extent {
    const Polynomial one = polynomial_of(first);
    const Polynomial other = polynomial_of(second);
    const auto goes_into = [](const Polynomial& part, const Polynomial& whole) {
      return whole.divided_by(part).second.terms().empty();
    };
    if (goes_into(other, one)) return second;
    const Polynomial number(std::gcd(one.content(), other.content()));
    // Factoring is hard, but in a tensor's strides one usually goes into the other, but for a number.
    for (const Polynomial* whole : {&other, &one}) {
      const Polynomial part = whole->divided_by(Polynomial(whole->content())).first;
      if (goes_into(part, one) && goes_into(part, other) && extent_of(part).range().low > 0) {
        return extent_of(part * number);
      }
    }
    Polynomial::Monomial shared;
    std::ranges::set_intersection(one.common_monomial(), other.common_monomial(), std::back_inserter(shared),
                                  std::greater{});
    const Extent common = extent_of(Polynomial(1, shared) * number);
    return common.range().low > 0 ? common : extent_of(number);
  });
}

int64_t Symbols::evaluate(const Formula& formula, SymbolValues values) const {
  return formula.polynomial.evaluate([&](int number) {
    const Unknown& unknown = unknowns_[number];
    if (unknown.symbol) return values[*unknown.symbol];
    return unknown.numerator.at(values) / std::max<int64_t>(unknown.denominator.at(values), 1);
  });
}

int64_t Symbols::typical(const Formula& formula) {
  const auto within = [](int64_t value, Range range) { return std::clamp(value, range.low, range.high); };
  const int64_t value = formula.polynomial.evaluate([&](int number) {
    const Unknown& unknown = unknowns_[number];
    const Range range = range_of_unknown(number);
    if (!unknown.symbol)
      return within(unknown.numerator.typical() / std::max<int64_t>(unknown.denominator.typical(), 1), range);
    const auto shared = shared_classes_.find(*unknown.symbol);
    const int64_t low = shared == shared_classes_.end() ? 0 : round_up(shared->second.low, unknown.alignment);
    // That is about the middle of a size class, by ratio.
    return within(3 * std::max(low, range.low) + 2, range);
  });
  return within(value, range_of(formula));
}

int Symbols::restore(const Unknown& saved) {
  unknowns_.push_back(saved);
  return static_cast<int>(unknowns_.size()) - 1;
}

Extent Symbols::restore(const Polynomial& polynomial) {
  auto& [kept, formula] = *interned_.try_emplace(polynomial).first;
  if (formula == nullptr) {
    formula = &formulas_.emplace_back(Formula{*this, static_cast<int>(formulas_.size()), kept});
    formula->core = formula;
  }
  Extent extent;
  extent.formula_ = formula;
  return extent;
}

void Symbols::collect(Extent extent, std::set<int>& symbols) {
  if (!extent.is_open()) return;
  for (const auto& [monomial, coefficient] : extent.formula_->polynomial.terms()) {
    for (const int number : monomial) {
      const Unknown& unknown = extent.formula_->symbols.unknowns_[number];
      if (unknown.symbol) symbols.insert(*unknown.symbol);
      collect(unknown.numerator, symbols);
      collect(unknown.denominator, symbols);
    }
  }
}

std::string Symbols::format(Extent extent, const Notation& notation) {
  if (!extent.is_open()) {
    return extent.example_ < 0 ? "(0 - " + notation.number(-extent.example_) + ")" : notation.number(extent.example_);
  }
  const Polynomial::Terms& terms = extent.formula_->polynomial.terms();
  std::string text;
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    const auto& [monomial, coefficient] = *term;
    std::vector<std::string> factors;
    for (const int number : monomial) {
      const Unknown& unknown = extent.formula_->symbols.unknowns_[number];
      factors.push_back(unknown.symbol ? notation.symbol(*unknown.symbol)
                                       : fmt::format("({} / {})", format(unknown.numerator, notation),
                                                     format(unknown.denominator, notation)));
    }
    if (factors.empty() || std::abs(coefficient) != 1) factors.push_back(notation.number(std::abs(coefficient)));
    if (terms.size() == 1 && factors.size() == 1 && coefficient > 0) return factors[0];
    if (text.empty() && coefficient < 0) text = "0";
    text += fmt::format("{}{}", text.empty() ? "" : coefficient < 0 ? " - " : " + ", fmt::join(factors, " * "));
  }
  return "(" + text + ")";
}

}  // namespace infer
