#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "graph/sizes/extent.hpp"
#include "graph/sizes/polynomial.hpp"

namespace infer {

class Symbols;

/// The form of an open extent: a polynomial whose unknowns are symbols, and quotients that do not come out even.
/// Its `Symbols` holds each once, so equal forms have equal addresses.
struct Formula {
  Symbols& symbols;
  int number;
  const Polynomial& polynomial;
  int64_t example;

  // It is `core * scale + offset`. Formulas that differ in no other way share a core, and so what is known of it.
  Formula* core;
  int64_t scale = 1;
  int64_t offset = 0;

  Range learned{-kUnbounded, kUnbounded};  ///< From guards.
  Range known;                             ///< From everything, as of `known_at`.
  int known_at = -1;
};

/// A fact that a decision rested on.
struct Guard {
  Extent extent;
  Range range;
  bool is_outside = false;

  bool holds(SymbolValues values) const { return range.contains(extent.at(values)) != is_outside; }
};

bool all_hold(const std::vector<Guard>& guards, SymbolValues values);

/// Thrown on request when a guard shows that a symbol is pinned, follows from others, or is a multiple of 8 or more.
/// What was being made would be simpler if it began again, from symbols that adopt these.
struct FewerUnknowns {};

/// The symbols of one import or one plan, with their formulas and guards. It outlives every extent made from it.
///
/// Nothing in it depends on the examples but through the guards. So the same work, for any values that pass them, would
/// have made the same decisions, and it does not matter which of those values came first.
class Symbols {
 public:
  enum class Purpose {
    Import,
    Plan,  ///< Each symbol is confined to its example's size class.
  };

  explicit Symbols(Purpose purpose = Purpose::Import, std::vector<int64_t> examples = {})
      : purpose_(purpose), examples_(std::move(examples)) {}
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  /// Gives a plan's symbols of these numbers one size class, that of the largest, and no lower limit. So a plan serves
  /// an image of any proportions. It must come before they are adopted.
  void share_class(const std::set<int>& numbers);

  /// The next symbol. It is fixed by a guard, unless its example is from 2 up to a billion: an axis of 1 broadcasts,
  /// one of 0 has no elements, and in the arguments of operators other numbers have other meanings.
  Extent add(int64_t example);
  /// The next symbol, for a size that is never to be open.
  Extent add_fixed(int64_t example);
  size_t size() const { return examples_.size(); }
  /// The same size in these symbols, simplified by all that its own had learned. Symbols keep their numbers.
  Extent adopt(Extent foreign);

  /// In the order in which they must be tested.
  const std::vector<Guard>& guards() const { return guards_; }
  void throw_on_fewer_unknowns() { throws_ = true; }
  /// From now on its extents can only be evaluated. Any other use is a std::logic_error, since it would be answered
  /// for the example.
  void freeze() { is_frozen_ = true; }

  // What Extent is made of.
  Extent sum(Extent left, Extent right);
  Extent product(Extent left, Extent right);
  Extent quotient(Extent value, Extent divisor);
  bool divides(Extent divisor, Extent value);
  Extent common_factor(Extent first, Extent second);
  Range range_of(const Formula& formula);
  int64_t typical(const Formula& formula);
  int64_t evaluate(const Formula& formula, SymbolValues values) const;
  /// Whether the extent lies in the range, with a guard if need be.
  bool decide(Extent extent, Range range);
  void pin(Extent extent);

  /// Adds the numbers of the symbols that an extent depends on.
  static void collect(Extent extent, std::set<int>& symbols);
  struct Notation {
    std::function<std::string(int)> symbol;
    std::function<std::string(int64_t)> number;
  };
  /// A C expression that needs no brackets round it. Nothing that it divides is negative, so it holds in unsigned
  /// arithmetic too.
  static std::string format(Extent extent, const Notation& notation);

  // What archives are made of. Restored extents can only be evaluated.
  /// A symbol, or else a quotient of two extents. Neither is ever negative.
  struct Unknown {
    std::optional<int> symbol;
    Extent numerator;
    Extent denominator;
    int64_t example;
    Range learned{0, kUnbounded};
    // What guards have shown of a symbol, for those who adopt it.
    std::optional<Extent> definition;
    int64_t alignment = 1;
    bool is_alignment_known = false;
  };
  const Unknown& unknown_at(int number) const { return unknowns_[number]; }
  /// Gives its number.
  int restore(const Unknown& saved);
  Extent restore(const Polynomial& polynomial);

 private:
  enum class Operator { Sum, Product, Quotient, CommonFactor };

  Polynomial polynomial_of(Extent extent) const;
  Formula& intern(const Polynomial& polynomial);
  Extent extent_of(const Polynomial& polynomial);
  Extent remembered(Operator which, Extent left, Extent right, const std::function<Extent()>& compute);
  Extent uneven_quotient(Extent value, Extent divisor);
  /// With those inside its quotients.
  int64_t count_terms(const Polynomial& polynomial) const;
  Polynomial symbol(int number);
  Extent adopt_unknown(const Symbols& owner, int number);
  void require_thawed() const;

  Range range_of_unknown(int number);
  Range range_of(const Polynomial& polynomial);
  void learn(const Guard& guard);
  void narrow(Extent extent, Range range);
  bool define_symbol(const Polynomial& zero);
  bool follows_from(const Polynomial& polynomial, int unknown) const;
  void align_symbols(const Polynomial& zero);

  Purpose purpose_;
  std::vector<int64_t> examples_;
  std::map<int, Range> shared_classes_;  ///< By symbol.
  std::deque<Unknown> unknowns_;
  std::map<int, int> symbol_unknowns_;
  std::map<std::pair<Polynomial, Polynomial>, int> quotient_unknowns_;
  std::deque<Formula> formulas_;
  std::map<Polynomial, Formula*> interned_;
  std::map<std::tuple<Operator, const Formula*, int64_t, const Formula*, int64_t>, Extent> results_;
  std::map<const Formula*, Extent> adopted_;
  std::map<const Unknown*, Extent> adopted_unknowns_;

  std::vector<Guard> guards_;
  std::set<std::pair<const Formula*, Range>> exclusions_;  ///< The guards that are outside a range.
  int lessons_ = 0;                                        ///< How often a range has narrowed.
  bool has_fewer_unknowns_ = false;
  bool throws_ = false;
  bool is_frozen_ = false;
};

/// The size class of a symbol's value: 2 to 16, 17 to 128, and so on by factors of 8. A plan serves one class.
Range size_class(int64_t value);

}  // namespace infer
