#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "c_expression.hpp"
#include "cases.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {
namespace {

constexpr int kSeeds = 1500;

/// An expression twice: in the algebra, and as plain arithmetic that simplifies nothing.
struct Twin {
  Index index;
  std::function<int64_t(const Position&)> oracle;
};

int64_t floor_div(int64_t value, int64_t divisor) { return std::floor(static_cast<double>(value) / divisor); }
int64_t floor_mod(int64_t value, int64_t divisor) { return value - floor_div(value, divisor) * divisor; }

Twin constant(int64_t value) {
  return {value, [=](const Position&) { return value; }};
}

Twin join(const Index& index, const Twin& left, const Twin& right, auto operation) {
  return {index, [=](const Position& at) -> int64_t { return operation(left.oracle(at), right.oracle(at)); }};
}

Twin operator+(const Twin& left, const Twin& right) { return join(left.index + right.index, left, right, std::plus()); }
Twin operator*(const Twin& twin, int64_t by) { return join(twin.index * by, twin, constant(by), std::multiplies()); }
Twin operator/(const Twin& twin, int64_t by) { return join(twin.index / by, twin, constant(by), floor_div); }
Twin operator%(const Twin& twin, int64_t by) { return join(twin.index % by, twin, constant(by), floor_mod); }

Twin random_twin(Random& random, const Shape& extents, int depth) {
  if (depth == 0) {
    if (random.below(6) == 0) return constant(random.between(-9, 9));
    const int number = random.below(std::ssize(extents));
    return {Index::variable(number, extents[number]), [=](const Position& at) { return at[number]; }};
  }
  // Numbers with common factors, as those are what the simplifications turn on.
  constexpr std::array<int64_t, 10> kNumbers{1, 2, 2, 3, 4, 4, 6, 8, 12, 16};
  const int64_t number = kNumbers.at(random.below(kNumbers.size()));
  const int64_t other = kNumbers.at(random.below(kNumbers.size()));
  const Twin left = random_twin(random, extents, depth - 1);
  const Twin right = random_twin(random, extents, random.below(depth));
  switch (random.below(11)) {
    case 0: return left + right;
    case 1: return left * number + right;
    case 2: return left * -number + right;
    case 3: return left * -1;
    case 4: return left / number;
    case 5: return left % number;
    case 6: return left / number * (number * other) + right + left % number * other;
    case 7: return left / number % other * number + left % number;
    case 8: return join(min(left.index, right.index), left, right, std::ranges::min);
    case 9: return join(max(left.index, right.index), left, right, std::ranges::max);
    default: return join(left.index % number ^ right.index % other, left % number, right % other, std::bit_xor());
  }
}

/// Calls `check(random, extents, twin)` for each seed, until one fails.
void for_random_expressions(const std::function<void(Random&, const Shape&, const Twin&)>& check) {
  for (int seed = 0; seed < kSeeds && !testing::Test::HasFailure(); ++seed) {
    Random random(seed);
    const Shape extents{random.between(1, 20), random.between(1, 4), random.between(1, 3)};
    const Twin twin = random_twin(random, extents, 1 + random.below(5));
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + twin.index.to_string());
    check(random, extents, twin);
  }
}

TEST(Index, KeepsItsValuesWhenSimplified) {
  for_random_expressions([](Random&, const Shape& extents, const Twin& twin) {
    for (const Position& at : positions_of(extents)) ASSERT_EQ(twin.index.evaluate(at), twin.oracle(at));
  });
}

TEST(Index, RangesHoldEveryValue) {
  for_random_expressions([](Random& random, const Shape& extents, const Twin& twin) {
    const int64_t low = random.between(0, extents[0] - 1);
    const int64_t high = random.between(low, extents[0] - 1);
    const Range whole = twin.index.range();
    const Range narrowed = twin.index.range(std::array{Range{low, high}});
    for (const Position& at : positions_of(extents)) {
      const Range range = at[0] >= low && at[0] <= high ? narrowed : whole;
      ASSERT_GE(twin.oracle(at), std::max(range.low, whole.low));
      ASSERT_LE(twin.oracle(at), std::min(range.high, whole.high));
    }
  });
}

TEST(Index, SubstitutionComposesFunctions) {
  for_random_expressions([](Random& random, const Shape& extents, const Twin& twin) {
    const Shape inner_extents = random.list(2, 1, 7);
    Coordinates inner;
    for (const int64_t extent : extents) inner.push_back(random_twin(random, inner_extents, 2).index % extent);
    const Index composed = twin.index.substitute(inner);
    for (const Position& at : positions_of(inner_extents)) {
      ASSERT_EQ(composed.evaluate(at), twin.oracle(evaluate(inner, at)));
    }
  });
}

// A view of padding reads its operand outside the ranges that the operand's expressions were simplified for.
TEST(Index, SubstitutionIsRightWhereverItStaysInRange) {
  for_random_expressions([](Random& random, const Shape& extents, const Twin& twin) {
    const Shape inner_extents = random.list(2, 1, 7);
    Coordinates inner;
    while (inner.size() < extents.size()) inner.push_back(random_twin(random, inner_extents, 1).index);
    const Index composed = twin.index.substitute(inner);
    for (const Position& at : positions_of(inner_extents)) {
      if (!contains(extents, evaluate(inner, at))) continue;
      ASSERT_EQ(composed.evaluate(at), twin.oracle(evaluate(inner, at)));
    }
  });
}

TEST(Index, ItsTextMeansTheSameInC) {
  for_random_expressions([](Random&, const Shape& extents, const Twin& twin) {
    const std::string text = twin.index.to_string();
    for (const Position& at : positions_of(extents)) ASSERT_EQ(CExpression::value_of(text, at), twin.oracle(at));
  });
}

TEST(Index, ANegatedNumeratorIsBracketed) {
  const Index negative = min(Index::variable(0, 9) * -1, -2);
  const Index difference = Index::variable(1, 9) - negative * -1 / 4;
  EXPECT_EQ(CExpression::value_of(difference.to_string(), Position{8, 5}), 3) << difference.to_string();
}

TEST(Index, WhatItClaimsOfItselfIsTrue) {
  for_random_expressions([](Random& random, const Shape& extents, const Twin& twin) {
    const int64_t divisor = random.between(2, 4);
    const bool is_multiple = twin.index.is_multiple_of(divisor);
    const bool ignores_first = !twin.index.depends_on(0);
    const auto strides = twin.index.strides(3);
    for (const Position& at : positions_of(extents)) {
      const int64_t value = twin.oracle(at);
      ASSERT_TRUE(!is_multiple || value % divisor == 0);
      ASSERT_TRUE(!ignores_first || value == twin.oracle({0, at[1], at[2]}));
      ASSERT_TRUE(!strides ||
                  value == std::inner_product(at.begin(), at.end(), strides->begin(), twin.index.constant_part()));
    }
  });
}

TEST(Index, SimplifiesByRanges) {
  const Index row = Index::variable(0, 7);
  const Index column = Index::variable(1, 16);
  EXPECT_EQ((row * 16 + column) / 16, row);
  EXPECT_EQ((row * 16 + column) % 16, column);
  EXPECT_EQ((row * 16 + column) / 32, row / 2);
  EXPECT_EQ(column / 2 / 4, column / 8);
  EXPECT_EQ(column % 8 % 4, column % 4);
  EXPECT_EQ(column / 4 * 4 + column % 4, column);
  EXPECT_EQ(min(row, 6), row);
  EXPECT_EQ(max(row - 7, 0), 0);
  EXPECT_EQ(row + column - row, column);
  EXPECT_EQ(Index::variable(2, 1), 0);
  EXPECT_EQ((row * 3 - column + 2).to_string(), "i0 * 3 - i1 + 2");
}

TEST(Index, ARemainderIsNotItsOwnHigherDigitOnceItsDivisorIsPinnedToOne) {
  Symbols symbols;
  const Extent rows = symbols.add(40) / 8;
  const Extent divisor = rows - symbols.add(32) / 8;
  EXPECT_TRUE(divisor > 0);
  const Index low = Index::variable(0, 100) / 16 % divisor;
  EXPECT_TRUE(divisor < 2);
  const Index sum = low * 8 + Index::variable(1, 8);
  EXPECT_EQ(sum.at(Shape{40, 32}).evaluate(Shape{37, 5}), 5);
}

TEST(Coordinates, FlattenAndUnflattenCancel) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    const Shape shape = random.list(random.between(0, 5), 1, 12);
    const Coordinates position = coordinates_of(shape);
    const Index offset = Index::variable(0, element_count(shape));
    ASSERT_EQ(unflatten(flatten(position, shape), shape), position) << to_string(shape);
    ASSERT_EQ(flatten(unflatten(offset, shape), shape), offset) << to_string(shape);
  }
}

TEST(Coordinates, AConditionKeepsOnlyTheBoundsThatMatter) {
  const Index place = Index::variable(0, 5);
  const Condition shifted = inside({place, place - 1}, Shape{5, 5});
  EXPECT_EQ(shifted, (Condition{{place - 1, 5}}));
  EXPECT_EQ(conjunction(shifted, shifted), shifted);
  EXPECT_EQ(substitute(shifted, {Index::variable(0, 2) + 1}), Condition{});
  EXPECT_TRUE((Bound{place + 5, 5}.never_holds()));
  EXPECT_FALSE((Bound{place + 4, 5}.never_holds()));
}

}  // namespace
}  // namespace infer
