#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/sizes/extent.hpp"

namespace infer {

/// A Range whose ends may be open.
struct Reach {
  Extent low;
  Extent high;
};

/// An integer expression over numbered variables with known ranges: the algebra of views, layouts and addresses.
///
/// It is always held simplified, as a constant plus a sorted sum of multiples of atoms, so expressions that were
/// built in different ways usually compare equal. Division rounds down and remainders are never negative.
/// Its numbers are extents. Where they are open it is simplified by what is known of them, without guards.
class Index {
 public:
  struct Atom;
  struct Term {
    Extent factor;
    std::shared_ptr<const Atom> atom;
  };

  // NOLINTBEGIN(*-explicit-*): numbers are indices.
  Index(int64_t constant = 0) : constant_(constant) {}
  Index(Extent constant) : constant_(constant) {}
  // NOLINTEND(*-explicit-*)

  /// A variable that runs from 0 up to, but not including, `extent`.
  static Index variable(int number, Extent extent);

  friend Index operator+(const Index& left, const Index& right);
  friend Index operator-(const Index& left, const Index& right) { return left + right * -1; }
  friend Index operator*(const Index& index, Extent factor);
  /// The divisor is positive.
  friend Index operator/(const Index& index, Extent divisor);
  friend Index operator%(const Index& index, Extent divisor);
  /// Neither side is negative.
  friend Index operator^(const Index& left, const Index& right);
  friend Index min(const Index& left, const Index& right);
  friend Index max(const Index& left, const Index& right);

  std::strong_ordering operator<=>(const Index& other) const;
  bool operator==(const Index& other) const { return std::is_eq(*this <=> other); }

  bool is_constant() const { return terms_.empty(); }
  Extent constant_part() const { return constant_; }
  std::span<const Term> terms() const { return terms_; }
  bool depends_on(int variable) const;
  /// Whether every value is known to be a multiple of `divisor`.
  bool is_multiple_of(Extent divisor) const;
  /// The factors of variables 0 to `count` - 1, if the expression is linear in them and has no other atom.
  std::optional<Extents> strides(int count) const;

  /// Bounds on the value; they need not be tight.
  Reach reach() const;
  /// The same as numbers, for all values of the symbols.
  Range range() const;
  /// The same, with the first variables narrowed to `variables`. This and `evaluate` pin open extents.
  Range range(std::span<const Range> variables) const;
  int64_t evaluate(std::span<const int64_t> variables) const;
  Index substitute(std::span<const Index> variables) const;

  /// Built anew, with each open extent in it replaced.
  Index with_extents(const std::function<Extent(Extent)>& replace) const;
  void visit_extents(const std::function<void(Extent)>& visit) const;
  bool is_open() const;
  // See Extent.
  Index at(SymbolValues values) const;
  Index typical() const;

  /// How `format` writes the leaves.
  struct Notation {
    std::function<std::string(int)> variable;
    std::function<std::string(Extent)> number;
  };
  /// A C expression. Nothing that it divides or compares is negative, so it holds in unsigned arithmetic too.
  std::string format(const Notation& notation) const;
  /// With the variables named i0, i1 and so on.
  std::string to_string() const;

 private:
  friend class Members;
  static constexpr size_t kMembers = 2;

  static Index of(Atom atom);
  static Index merge(const Index& left, const Index& right);
  std::optional<Index> recombined() const;
  std::pair<Index, Index> split(Extent divisor) const;

  Extent constant_;
  std::vector<Term> terms_;
};

struct Index::Atom {
  enum class Kind { Variable, Quotient, Remainder, Minimum, Maximum, Xor };

  Kind kind;
  int number;  ///< Of a variable.
  Extent divisor;
  Index left;
  Index right;
  Reach reach;

  std::strong_ordering operator<=>(const Atom& other) const;
};

}  // namespace infer
