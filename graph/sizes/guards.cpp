// What symbols know of the values of their formulas, and how guards teach them more.

#include <algorithm>
#include <numeric>

#include "graph/sizes/symbols.hpp"

namespace infer {
namespace {

Range overlap(Range one, Range other) { return {std::max(one.low, other.low), std::min(one.high, other.high)}; }

Range scaled_range(Range range, int64_t scale, int64_t offset) {
  const auto moved = [&](int64_t bound) { return saturating_sum(saturating_product(bound, scale), offset); };
  return scale > 0 ? Range{moved(range.low), moved(range.high)} : Range{moved(range.high), moved(range.low)};
}

int64_t bound_over(int64_t bound, int64_t divisor) {
  return std::abs(bound) == kUnbounded ? bound : static_cast<int64_t>(floor_div(bound, divisor));
}

/// The integers that `scale` takes into the range.
Range unscaled_range(Range range, int64_t scale) {
  if (scale < 0) return unscaled_range({-range.high, -range.low}, -scale);
  return {-bound_over(-range.low, scale), bound_over(range.high, scale)};
}

/// The unknown that a polynomial is, if it is no more.
std::optional<int> sole_unknown(const Polynomial& polynomial) {
  const auto& [monomial, coefficient] = *polynomial.terms().begin();
  const bool is_sole = polynomial.terms().size() == 1 && monomial.size() == 1 && coefficient == 1;
  return is_sole ? std::optional(monomial[0]) : std::nullopt;
}

}  // namespace

bool all_hold(const std::vector<Guard>& guards, SymbolValues values) {
  return std::ranges::all_of(guards, [&](const Guard& guard) { return guard.holds(values); });
}

Range size_class(int64_t value) {
  Range range{2, 16};
  while (value > range.high) range = {range.high + 1, range.high * 8};
  return range;
}

Range Symbols::range_of_unknown(int number) {
  const Unknown& unknown = unknowns_[number];
  if (unknown.symbol) return unknown.learned;
  const Range above = unknown.numerator.range();
  const Range below = unknown.denominator.range();
  return overlap(unknown.learned, {std::max<int64_t>(above.low, 0) / std::max<int64_t>(below.high, 1),
                                   bound_over(above.high, std::max<int64_t>(below.low, 1))});
}

Range Symbols::range_of(const Polynomial& polynomial) {
  const Range plain = polynomial.range([&](int unknown) { return range_of_unknown(unknown); });
  if (polynomial.terms().size() < 2) return plain;
  // A quotient's own range forgets its numerator, which the other terms may cancel: x - x / 2 * 2 is 0 or 1.
  const auto& [last, factor] = *polynomial.terms().rbegin();
  const Unknown& quotient = unknowns_[last[0]];
  if (last.size() > 1 || quotient.symbol || quotient.denominator.is_open()) return plain;
  const int64_t divisor = quotient.denominator;
  const Polynomial others = polynomial - Polynomial(factor, last);
  const Range exact = range_of(others * Polynomial(divisor) + polynomial_of(quotient.numerator) * Polynomial(factor));
  const Range lost = scaled_range({0, divisor - 1}, -factor, 0);
  return overlap(plain,
                 unscaled_range({saturating_sum(exact.low, lost.low), saturating_sum(exact.high, lost.high)}, divisor));
}

Range Symbols::range_of(const Formula& formula) {
  require_thawed();
  Formula& core = *formula.core;
  if (core.known_at != lessons_) {
    core.known = overlap(core.learned, range_of(core.polynomial));
    core.known_at = lessons_;
  }
  return scaled_range(core.known, formula.scale, formula.offset);
}

bool Symbols::decide(Extent extent, Range range) {
  const Range known = extent.range();
  const Range both = overlap(known, range);
  if (both == known || both.low > both.high) return both == known;
  const int64_t example = extent.example_;
  if (range.contains(example)) {
    learn({extent, range});
  } else if (both.low == known.low) {
    learn({extent, {range.high + 1, kUnbounded}});
  } else if (both.high == known.high) {
    learn({extent, {-kUnbounded, range.low - 1}});
  } else if (exclusions_.emplace(extent.formula_, range).second) {
    guards_.push_back({extent, range, true});
  }
  return range.contains(example);
}

void Symbols::pin(Extent extent) {
  // A formula of few values, such as a padding that follows a size's parity, leaves its symbols open.
  constexpr int64_t kFewValues = 8;
  if (extent.range().high - extent.range().low >= kFewValues) {
    std::set<int> numbers;
    collect(extent, numbers);
    for (const int number : numbers) decide(extent_of(symbol(number)), {examples_[number], examples_[number]});
  }
  decide(extent, {extent.example_, extent.example_});
}

void Symbols::learn(const Guard& guard) {
  guards_.push_back(guard);
  has_fewer_unknowns_ = false;
  narrow(guard.extent, guard.range);
  const Formula& core = *guard.extent.formula_->core;
  if (const auto [low, high] = range_of(core); low == high && !sole_unknown(core.polynomial)) {
    if (const Polynomial zero = core.polynomial - Polynomial(low); !define_symbol(zero)) align_symbols(zero);
  }
  if (has_fewer_unknowns_ && throws_) throw FewerUnknowns();
}

void Symbols::narrow(Extent extent, Range range) {
  if (!extent.is_open()) return;
  const Formula& formula = *extent.formula_;
  Formula& core = *formula.core;
  const Range learned = overlap(core.learned, unscaled_range(scaled_range(range, 1, -formula.offset), formula.scale));
  if (learned == core.learned) return;
  core.learned = learned;
  ++lessons_;

  const std::optional<int> number = sole_unknown(core.polynomial);
  if (!number) return;
  Unknown& unknown = unknowns_[*number];
  unknown.learned = overlap(range_of_unknown(*number), learned);
  has_fewer_unknowns_ |= unknown.symbol && unknown.learned.low == unknown.learned.high;
  if (!unknown.symbol && !unknown.denominator.is_open()) {
    const int64_t divisor = unknown.denominator;
    const Range starts = scaled_range(unknown.learned, divisor, 0);
    narrow(unknown.numerator, {starts.low, saturating_sum(starts.high, divisor - 1)});
  }
}

bool Symbols::follows_from(const Polynomial& polynomial, int unknown) const {
  const auto follows = [&](int number) {
    const Unknown& own = unknowns_[number];
    return number == unknown || follows_from(polynomial_of(own.definition.value_or(own.numerator)), unknown) ||
           follows_from(polynomial_of(own.denominator), unknown);
  };
  return std::ranges::any_of(polynomial.terms(),
                             [&](const auto& term) { return std::ranges::any_of(term.first, follows); });
}

/// Solves an equation for one of its symbols. A sum is better than a difference, whose sign would be hard to know.
bool Symbols::define_symbol(const Polynomial& zero) {
  std::optional<std::pair<int, Polynomial>> best;
  const auto subtractions = [](const Polynomial& polynomial) {
    return std::ranges::count_if(polynomial.terms(), [](const auto& term) { return term.second < 0; });
  };
  for (const auto& [monomial, coefficient] : zero.terms()) {
    if (monomial.size() != 1 || !unknowns_[monomial[0]].symbol || unknowns_[monomial[0]].definition) continue;
    const auto [solution, rest] = (Polynomial(coefficient, monomial) - zero).divided_by(Polynomial(coefficient));
    if (!rest.terms().empty() || follows_from(solution, monomial[0])) continue;
    if (!best || subtractions(solution) <= subtractions(best->second)) best = {monomial[0], solution};
  }
  if (!best) return false;
  unknowns_[best->first].definition = extent_of(best->second);
  has_fewer_unknowns_ = true;
  return true;
}

/// Where a network halves an image and doubles it again, the sizes meet because the image's is a multiple of a power
/// of two. Written as one, all those quotients come out even.
void Symbols::align_symbols(const Polynomial& zero) {
  constexpr int64_t kMostAlignment = 32;
  constexpr int64_t kLeastAlignment = 8;
  std::set<int> numbers;
  for (const auto& [monomial, coefficient] : zero.terms()) {
    for (const int unknown : monomial) collect(unknowns_[unknown].numerator, numbers);
  }
  for (const int number : numbers) {
    Unknown& unknown = unknowns_[symbol_unknowns_.at(number)];
    const Extent size = extent_of(symbol(number));
    if (unknown.is_alignment_known || !size.is_open()) continue;
    unknown.is_alignment_known = true;
    for (int64_t step = kMostAlignment; step >= kLeastAlignment && unknown.alignment == 1; step /= 2) {
      if (unknown.example % step == 0) unknown.alignment = step;
      guards_.push_back({size % step, {0, 0}, unknown.alignment == 1});
    }
    has_fewer_unknowns_ |= unknown.alignment > 1;
  }
}

}  // namespace infer
