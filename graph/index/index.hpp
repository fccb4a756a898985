#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace infer {

/// The integers from `low` to `high`, both included.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  auto operator<=>(const Range&) const = default;
};

/// An integer expression over numbered variables with known ranges: the algebra of views, layouts and addresses.
///
/// It is always held simplified, as a constant plus a sorted sum of multiples of atoms, so expressions that were
/// built in different ways usually compare equal. Division rounds down and remainders are never negative.
class Index {
 public:
  struct Atom;
  struct Term {
    int64_t factor;
    std::shared_ptr<const Atom> atom;
  };

  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(*-explicit-*): integers are indices.

  /// A variable that runs from 0 up to, but not including, `extent`.
  static Index variable(int number, int64_t extent);

  friend Index operator+(const Index& left, const Index& right);
  friend Index operator-(const Index& left, const Index& right) { return left + right * -1; }
  friend Index operator*(const Index& index, int64_t factor);
  /// The divisor is positive.
  friend Index operator/(const Index& index, int64_t divisor);
  friend Index operator%(const Index& index, int64_t divisor);
  /// Neither side is negative.
  friend Index operator^(const Index& left, const Index& right);
  friend Index min(const Index& left, const Index& right);
  friend Index max(const Index& left, const Index& right);

  std::strong_ordering operator<=>(const Index& other) const;
  bool operator==(const Index& other) const { return std::is_eq(*this <=> other); }

  bool is_constant() const { return terms_.empty(); }
  int64_t constant_part() const { return constant_; }
  std::span<const Term> terms() const { return terms_; }
  bool depends_on(int variable) const;
  /// Whether every value is known to be a multiple of `divisor`.
  bool is_multiple_of(int64_t divisor) const;
  /// The factors of variables 0 to `count` - 1, if the expression is linear in them and has no other atom.
  std::optional<std::vector<int64_t>> strides(int count) const;

  /// Bounds on the value; they need not be tight.
  Range range() const;
  /// The same, with the first variables narrowed to `variables`.
  Range range(std::span<const Range> variables) const;
  int64_t evaluate(std::span<const int64_t> variables) const;
  Index substitute(std::span<const Index> variables) const;

  /// How `format` writes the leaves.
  struct Notation {
    std::function<std::string(int)> variable;
    std::function<std::string(int64_t)> number;
  };
  /// A C expression. Nothing that it divides or compares is negative, so it holds in unsigned arithmetic too.
  std::string format(const Notation& notation) const;
  /// With the variables named i0, i1 and so on.
  std::string to_string() const;

 private:
  static Index of(Atom atom);
  static Index merge(const Index& left, const Index& right);
  std::optional<Index> recombined() const;
  std::pair<Index, Index> split(int64_t divisor) const;

  int64_t constant_;
  std::vector<Term> terms_;
};

struct Index::Atom {
  enum class Kind { Variable, Quotient, Remainder, Minimum, Maximum, Xor };

  Kind kind;
  int64_t number;  ///< The variable's number, or the divisor.
  Index left;
  Index right;
  Range range;

  std::strong_ordering operator<=>(const Atom&) const = default;
};

}  // namespace infer
