#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "graph/sizes/range.hpp"

namespace infer {

/// A polynomial with integer coefficients over numbered unknowns. A coefficient that overflows is a ModelError.
class Polynomial {
 public:
  /// The unknowns of one product, descending. In the order of such lists, the constant comes first.
  using Monomial = std::vector<int>;
  using Terms = std::map<Monomial, int64_t>;

  explicit Polynomial(int64_t coefficient = 0, const Monomial& monomial = {}) { add(monomial, coefficient); }

  const Terms& terms() const { return terms_; }
  bool is_constant() const { return terms_.empty() || terms_.rbegin()->first.empty(); }
  int64_t constant() const;
  /// The greatest common divisor of the coefficients, with the sign of the last.
  int64_t content() const;
  /// The unknowns that every term has.
  Monomial common_monomial() const;

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * Polynomial(-1); }
  Polynomial operator*(const Polynomial& other) const;
  /// {quotient, remainder} of a long division that rounds each coefficient down.
  std::pair<Polynomial, Polynomial> divided_by(const Polynomial& divisor) const;

  /// Saturates at kUnbounded.
  int64_t evaluate(const std::function<int64_t(int)>& value_of) const;
  /// Bounds on its values. No unknown is negative.
  Range range(const std::function<Range(int)>& range_of) const;

  auto operator<=>(const Polynomial&) const = default;

 private:
  void add(const Monomial& monomial, int64_t coefficient);

  Terms terms_;
};

// Arithmetic on bounds, which stops at kUnbounded.
int64_t saturating_sum(int64_t left, int64_t right);
int64_t saturating_product(int64_t left, int64_t right);

}  // namespace infer
