#pragma once

#include <fmt/format.h>

#include <compare>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "graph/data/shape.hpp"
#include "graph/sizes/range.hpp"

namespace infer {

struct Formula;

/// What one run gives each symbol, by the symbol's number.
using SymbolValues = std::span<const int64_t>;

/// A size, a stride or an offset. It is a fixed number, or else open: a formula of symbols, which stand for the sizes
/// that may differ between runs.
///
/// An open extent also has an example, its value in the run that is being compiled, and so works like any integer.
/// Arithmetic gives formulas. A comparison that the algebra cannot decide goes by the example, and leaves a guard with
/// the formula's `Symbols`. A conversion to an integer pins the formula: its guard admits no other value. Whatever is
/// made from extents is therefore right for all values that pass the guards, and code that knows nothing of symbols is
/// only less general.
class Extent {
 public:
  // NOLINTBEGIN(*-explicit-*): extents stand in for integers.
  constexpr Extent(int64_t number = 0) : example_(number) {}
  operator int64_t() const { return is_open() ? pinned() : example_; }
  // NOLINTEND(*-explicit-*)

  // None of these leaves a guard.
  bool is_open() const { return formula_ != nullptr; }
  const Formula* formula() const { return formula_; }
  /// What is known of its values.
  Range range() const { return is_open() ? open_range() : Range{example_, example_}; }
  /// A value within that range which does not depend on the example. For estimates of cost.
  int64_t typical() const { return is_open() ? open_typical() : example_; }
  /// Its value in some run. This alone may be asked once its symbols are frozen, and from any thread.
  int64_t at(SymbolValues values) const { return is_open() ? open_at(values) : example_; }

  Extent operator-() const { return product(*this, -1); }
  Extent& operator+=(Extent other) { return *this = sum(*this, other); }
  Extent& operator-=(Extent other) { return *this += -other; }
  Extent& operator*=(Extent other) { return *this = product(*this, other); }
  /// Rounds towards zero, as integers do.
  Extent& operator/=(Extent other) {
    return *this = is_open() || other.is_open() ? open_quotient(*this, other) : Extent(example_ / other.example_);
  }
  Extent& operator%=(Extent other) { return *this -= product(Extent(*this) /= other, other); }
  Extent& operator++() { return *this += 1; }
  Extent& operator--() { return *this -= 1; }

  static bool is_less(Extent left, Extent right) {
    return left.is_open() || right.is_open() ? open_is_less(left, right) : left.example_ < right.example_;
  }
  static bool is_equal(Extent left, Extent right) {
    return left.formula_ == right.formula_ ? left.is_open() || left.example_ == right.example_
                                           : open_is_equal(left, right);
  }

  /// An order of the forms of extents, and not of their values. It leaves no guard, and so suits the keys of maps.
  friend std::strong_ordering compare_forms(Extent left, Extent right) {
    return left.is_open() || right.is_open() ? open_compare_forms(left, right) : left.example_ <=> right.example_;
  }

 private:
  friend class Symbols;

  static Extent sum(Extent left, Extent right) {
    return left.is_open() || right.is_open() ? open_sum(left, right) : Extent(left.example_ + right.example_);
  }
  static Extent product(Extent left, Extent right) {
    return left.is_open() || right.is_open() ? open_product(left, right) : Extent(left.example_ * right.example_);
  }

  int64_t pinned() const;
  Range open_range() const;
  int64_t open_typical() const;
  int64_t open_at(SymbolValues values) const;
  static Extent open_sum(Extent left, Extent right);
  static Extent open_product(Extent left, Extent right);
  static Extent open_quotient(Extent left, Extent right);
  static bool open_is_less(Extent left, Extent right);
  static bool open_is_equal(Extent left, Extent right);
  static std::strong_ordering open_compare_forms(Extent left, Extent right);

  int64_t example_;
  const Formula* formula_ = nullptr;
};

/// Two extents, or one and an integer. As templates, the operators below win over the built-in ones, which would pin.
template <class Left, class Right>
concept ExtentOperands = (std::same_as<Left, Extent> && (std::same_as<Right, Extent> || std::integral<Right>)) ||
                         (std::integral<Left> && std::same_as<Right, Extent>);

template <class Left, ExtentOperands<Left> Right>
Extent operator+(Left left, Right right) {
  return Extent(left) += right;
}
template <class Left, ExtentOperands<Left> Right>
Extent operator-(Left left, Right right) {
  return Extent(left) -= right;
}
template <class Left, ExtentOperands<Left> Right>
Extent operator*(Left left, Right right) {
  return Extent(left) *= right;
}
template <class Left, ExtentOperands<Left> Right>
Extent operator/(Left left, Right right) {
  return Extent(left) /= right;
}
template <class Left, ExtentOperands<Left> Right>
Extent operator%(Left left, Right right) {
  return Extent(left) %= right;
}
template <class Left, ExtentOperands<Left> Right>
bool operator==(Left left, Right right) {
  return Extent::is_equal(left, right);
}
template <class Left, ExtentOperands<Left> Right>
bool operator!=(Left left, Right right) {
  return !Extent::is_equal(left, right);
}
template <class Left, ExtentOperands<Left> Right>
bool operator<(Left left, Right right) {
  return Extent::is_less(left, right);
}
template <class Left, ExtentOperands<Left> Right>
bool operator>(Left left, Right right) {
  return Extent::is_less(right, left);
}
template <class Left, ExtentOperands<Left> Right>
bool operator<=(Left left, Right right) {
  return !Extent::is_less(right, left);
}
template <class Left, ExtentOperands<Left> Right>
bool operator>=(Left left, Right right) {
  return !Extent::is_less(left, right);
}
template <class Left, ExtentOperands<Left> Right>
Extent ceil_div(Left value, Right divisor) {
  return (Extent(value) + divisor - 1) / divisor;
}
template <class Left, ExtentOperands<Left> Right>
Extent round_up(Left value, Right multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// With the symbols named n0, n1 and so on. It leaves no guard.
std::string formula_text(Extent extent);

/// Rounds down. The divisor is positive.
Extent floor_div(Extent value, Extent divisor);

// Unlike std::min and std::max, these leave no guard that only tells a tie from the rest.
Extent min_of(Extent first, Extent second);
Extent max_of(Extent first, Extent second);

// Questions that leave no guard, for choices that are only a matter of speed. False means that it is not known.

bool surely_less(Extent left, Extent right);
bool surely_at_most(Extent left, Extent right);
bool surely_equal(Extent left, Extent right);
bool surely_multiple(Extent value, Extent divisor);
/// A positive divisor of both, which is the greatest if they are fixed. `second` is positive.
Extent common_factor(Extent first, Extent second);

/// A shape in a graph, whose extents may be open. Converting it to a Shape pins them.
class Extents : public std::vector<Extent> {
 public:
  using std::vector<Extent>::vector;
  // NOLINTBEGIN(*-explicit-*): extents stand in for integers.
  Extents(const Shape& shape) : std::vector<Extent>(shape.begin(), shape.end()) {}
  operator Shape() const { return {begin(), end()}; }
  // NOLINTEND(*-explicit-*)

  bool is_open() const;
  Shape typical() const;
  Shape evaluated(SymbolValues values) const;

  /// Leaves guards only if no axis is known to differ.
  friend bool operator==(const Extents& left, const Extents& right);
  /// By their forms: see `compare_forms`.
  friend std::strong_ordering operator<=>(const Extents& left, const Extents& right);
};

/// Like `to_string`, but with formulas.
std::string shape_text(const Extents& shape);

bool surely_same_shape(const Extents& left, const Extents& right);

/// Throws a ModelError for a negative extent or a product that overflows.
Extent element_count(std::span<const Extent> shape);

/// NumPy's broadcast of two shapes. Throws a ModelError where there is none.
Extents broadcast_shapes(const Extents& first, const Extents& second);

}  // namespace infer

/// Pins it, since the text could be a kernel's.
template <>
struct fmt::formatter<infer::Extent> : fmt::formatter<int64_t> {};
