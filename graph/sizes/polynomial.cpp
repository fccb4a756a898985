#include "graph/sizes/polynomial.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "graph/error.hpp"

namespace infer {
namespace {

int64_t saturated(__int128_t number) {
  return static_cast<int64_t>(std::clamp<__int128_t>(number, -kUnbounded, kUnbounded));
}

int64_t checked_coefficient(int64_t number) {
  if (number <= -kUnbounded || number >= kUnbounded) throw ModelError("a size is too large to compute with");
  return number;
}

}  // namespace

int64_t saturating_sum(int64_t left, int64_t right) {
  if (std::abs(left) == kUnbounded) return left;
  return std::abs(right) == kUnbounded ? right : saturated(__int128_t{left} + right);
}

int64_t saturating_product(int64_t left, int64_t right) { return saturated(__int128_t{left} * right); }

void Polynomial::add(const Monomial& monomial, int64_t coefficient) {
  if (checked_coefficient(coefficient) == 0) return;
  const auto term = terms_.try_emplace(monomial).first;
  term->second = checked_coefficient(term->second + coefficient);
  if (term->second == 0) terms_.erase(term);
}

int64_t Polynomial::constant() const {
  return !terms_.empty() && terms_.begin()->first.empty() ? terms_.begin()->second : 0;
}

int64_t Polynomial::content() const {
  int64_t common = 0;
  for (const auto& [monomial, coefficient] : terms_) common = std::gcd(common, coefficient);
  return !terms_.empty() && terms_.rbegin()->second < 0 ? -common : common;
}

Polynomial::Monomial Polynomial::common_monomial() const {
  Monomial common = terms_.empty() ? Monomial() : terms_.begin()->first;
  for (const auto& [monomial, coefficient] : terms_) {
    Monomial both;
    std::ranges::set_intersection(common, monomial, std::back_inserter(both), std::greater{});
    common = std::move(both);
  }
  return common;
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  for (const auto& [monomial, coefficient] : other.terms_) sum.add(monomial, coefficient);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial product;
  for (const auto& [left, left_coefficient] : terms_) {
    for (const auto& [right, right_coefficient] : other.terms_) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both), std::greater{});
      product.add(both, saturating_product(left_coefficient, right_coefficient));
    }
  }
  return product;
}

std::pair<Polynomial, Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  const auto& [leading, leading_coefficient] = *divisor.terms_.rbegin();
  Polynomial quotient;
  Polynomial remainder;
  for (Polynomial rest = *this; !rest.terms_.empty();) {
    const auto [monomial, coefficient] = *rest.terms_.rbegin();
    if (std::ranges::includes(monomial, leading, std::greater{})) {
      Monomial others;
      std::ranges::set_difference(monomial, leading, std::back_inserter(others), std::greater{});
      const Polynomial step(coefficient / leading_coefficient - (coefficient % leading_coefficient < 0 ? 1 : 0),
                            others);
      quotient = quotient + step;
      rest = rest - step * divisor;
    }
    if (auto left = rest.terms_.extract(monomial)) remainder.terms_.insert(std::move(left));
  }
  return {quotient, remainder};
}

int64_t Polynomial::evaluate(const std::function<int64_t(int)>& value_of) const {
  int64_t sum = 0;
  for (const auto& [monomial, coefficient] : terms_) {
    int64_t term = coefficient;
    for (const int unknown : monomial) term = saturating_product(term, value_of(unknown));
    sum = saturating_sum(sum, term);
  }
  return sum;
}

Range Polynomial::range(const std::function<Range(int)>& range_of) const {
  // Counted from the unknowns' least values, terms cancel that would not as they are: x * y - x is never negative.
  Polynomial shifted;
  for (const auto& [monomial, coefficient] : terms_) {
    Polynomial term(coefficient);
    for (const int unknown : monomial) term = term * (Polynomial(1, {unknown}) + Polynomial(range_of(unknown).low));
    shifted = shifted + term;
  }
  Range bounds{shifted.constant(), shifted.constant()};
  for (const auto& [monomial, coefficient] : shifted.terms_) {
    if (monomial.empty()) continue;
    int64_t most = coefficient;
    for (const int unknown : monomial) {
      const auto [low, high] = range_of(unknown);
      most = saturating_product(most, saturating_sum(high, -low));
    }
    int64_t& bound = coefficient > 0 ? bounds.high : bounds.low;
    bound = saturating_sum(bound, most);
  }
  return bounds;
}

}  // namespace infer
