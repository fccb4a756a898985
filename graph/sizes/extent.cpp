#include "graph/sizes/extent.hpp"

#include <algorithm>
#include <numeric>

#include "graph/error.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {
namespace {

Symbols& symbols_of(Extent left, Extent right) { return (left.is_open() ? left : right).formula()->symbols; }

}  // namespace

int64_t Extent::pinned() const {
  formula_->symbols.pin(*this);
  return example_;
}

Range Extent::open_range() const { return formula_->symbols.range_of(*formula_); }
int64_t Extent::open_typical() const { return formula_->symbols.typical(*formula_); }
int64_t Extent::open_at(SymbolValues values) const { return formula_->symbols.evaluate(*formula_, values); }

Extent Extent::open_sum(Extent left, Extent right) { return symbols_of(left, right).sum(left, right); }
Extent Extent::open_product(Extent left, Extent right) { return symbols_of(left, right).product(left, right); }

Extent Extent::open_quotient(Extent left, Extent right) {
  if (right < 0) return -(left / -right);
  return left < 0 ? -floor_div(-left, right) : floor_div(left, right);
}

bool Extent::open_is_less(Extent left, Extent right) {
  // Models use the greatest integers for "no limit", and those cannot be subtracted.
  if (left.range().high < right.range().low) return true;
  if (left.range().low >= right.range().high) return false;
  return symbols_of(left, right).decide(left - right, {-kUnbounded, -1});
}

bool Extent::open_is_equal(Extent left, Extent right) {
  if (left.range().high < right.range().low || left.range().low > right.range().high) return false;
  return symbols_of(left, right).decide(left - right, {0, 0});
}

std::strong_ordering Extent::open_compare_forms(Extent left, Extent right) {
  return (left.is_open() ? left.formula_->number : -1) <=> (right.is_open() ? right.formula_->number : -1);
}

std::string formula_text(Extent extent) {
  if (!extent.is_open()) return std::to_string(extent);
  return Symbols::format(extent, {.symbol = [](int number) { return fmt::format("n{}", number); },
                                  .number = [](int64_t number) { return std::to_string(number); }});
}

Extent floor_div(Extent value, Extent divisor) {
  if (value.is_open() || divisor.is_open()) return symbols_of(value, divisor).quotient(value, divisor);
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

Extent min_of(Extent first, Extent second) { return surely_at_most(second, first) ? second : std::min(first, second); }
Extent max_of(Extent first, Extent second) { return surely_at_most(first, second) ? second : std::max(first, second); }

bool surely_at_most(Extent left, Extent right) {
  if (left.range().high <= right.range().low) return true;
  return left.is_open() && right.is_open() && (left - right).range().high <= 0;
}

bool surely_less(Extent left, Extent right) {
  if (left.range().high < right.range().low) return true;
  return left.is_open() && right.is_open() && (left - right).range().high < 0;
}

bool surely_equal(Extent left, Extent right) {
  return std::is_eq(compare_forms(left, right)) ||
         (left.is_open() && right.is_open() && (left - right).range() == Range{0, 0});
}

bool surely_multiple(Extent value, Extent divisor) {
  if (!value.is_open() && !divisor.is_open()) return value % divisor == 0;
  return symbols_of(value, divisor).divides(divisor, value);
}

Extent common_factor(Extent first, Extent second) {
  if (!first.is_open() && !second.is_open()) return std::gcd<int64_t, int64_t>(first, second);
  return symbols_of(first, second).common_factor(first, second);
}

bool Extents::is_open() const { return std::ranges::any_of(*this, &Extent::is_open); }

Shape Extents::typical() const {
  Shape shape(size());
  std::ranges::transform(*this, shape.begin(), &Extent::typical);
  return shape;
}

Shape Extents::evaluated(SymbolValues values) const {
  Shape shape(size());
  std::ranges::transform(*this, shape.begin(), [&](Extent extent) { return extent.at(values); });
  return shape;
}

bool operator==(const Extents& left, const Extents& right) {
  const auto may_be_equal = [](Extent one, Extent other) {
    return std::is_eq(compare_forms(one, other)) || (!surely_less(one, other) && !surely_less(other, one));
  };
  return std::ranges::equal(left, right, may_be_equal) && std::ranges::equal(left, right, Extent::is_equal);
}

std::strong_ordering operator<=>(const Extents& left, const Extents& right) {
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                [](Extent one, Extent other) { return compare_forms(one, other); });
}

std::string shape_text(const Extents& shape) {
  std::vector<std::string> extents(shape.size());
  std::ranges::transform(shape, extents.begin(), formula_text);
  return shape.empty() ? "scalar" : fmt::to_string(fmt::join(extents, "x"));
}

bool surely_same_shape(const Extents& left, const Extents& right) {
  return std::ranges::equal(left, right, surely_equal);
}

Extent element_count(std::span<const Extent> shape) {
  const auto fail = [&] { return element_count(Shape(shape.begin(), shape.end())); };
  if (shape.size() > kMostTensorAxes) return fail();
  Extent count = 1;
  bool is_empty = false;
  for (const Extent extent : shape) {
    if (extent < 0 || extent > kMostTensorElements) return fail();
    if (extent == 0) {
      is_empty = true;
      continue;
    }
    // The known range of a product of differences may reach far below zero.
    int64_t least = 0;
    if (__builtin_mul_overflow(std::max<int64_t>(count.range().low, 0), extent.range().low, &least)) return fail();
    count *= extent;
    if (count > kMostTensorElements) return fail();
  }
  return is_empty ? Extent(0) : count;
}

Extents broadcast_shapes(const Extents& first, const Extents& second) {
  if (first.size() < second.size()) return broadcast_shapes(second, first);
  Extents result = first;
  for (size_t axis = 0; axis < second.size(); ++axis) {
    Extent& extent = result[first.size() - second.size() + axis];
    if (surely_equal(extent, second[axis]) || second[axis] == 1) continue;
    if (extent == 1) extent = second[axis];
    if (second[axis] != extent) {
      throw ModelError("the shapes {} and {} do not broadcast", to_string(first), to_string(second));
    }
  }
  return result;
}

}  // namespace infer
