#include <gtest/gtest.h>

#include "cases.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/builder/adoption.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/print/text.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {
namespace {

TEST(Extent, TheAlgebraNeedsNoGuards) {
  Symbols symbols;
  const Extent batch = symbols.add(3);
  const Extent length = symbols.add(384);
  const size_t guards = symbols.guards().size();
  EXPECT_TRUE(length * 384 == 384 * length);
  EXPECT_TRUE(length * 384 % 12 == 0);
  EXPECT_TRUE(batch * (length + 1) * 64 / (length + 1) == 64 * batch);
  EXPECT_TRUE(batch * length > length);
  EXPECT_TRUE(length / 2 / 2 == length / 4);
  EXPECT_TRUE(length / 2 * 2 <= length);
  EXPECT_TRUE(-floor_div(-length, 8) == ceil_div(length, 8));
  EXPECT_TRUE(length + (8 - length % 8) % 8 == round_up(length, 8));
  EXPECT_EQ(floor_div(length + batch + 2 * (batch * length - length), length + batch).at(Shape{3, 384}), 4);
  EXPECT_TRUE(surely_equal(common_factor(12 * length * batch, 8 * length), 4 * length));
  EXPECT_FALSE(surely_equal(length, 384));
  EXPECT_EQ(symbols.guards().size(), guards);
}

TEST(Extent, TensorFlowsPaddingLeavesOneQuotient) {
  Symbols symbols;
  Extent side = symbols.add(227);
  for (int layer = 0; layer < 5; ++layer) {
    const Extent padding = -floor_div(-side, 2) * 2 + 1 - side;
    const Extent before = padding / 2;
    side = (before + side + (padding - before) - 3) / 2 + 1;
  }
  EXPECT_EQ(formula_text(side), "((n0 + 31) / 32)");
}

TEST(Extent, AFormulaThatKeepsGrowingIsPinned) {
  const auto grown = [](Extent size) {
    for (int layer = 0; layer < 60; ++layer) size = size / 3 + size / 5 + size / 2;
    return size;
  };
  Symbols symbols;
  const Extent size = grown(symbols.add(1000));
  EXPECT_FALSE(size.is_open());
  EXPECT_TRUE(size == grown(1000));
  EXPECT_FALSE(all_hold(symbols.guards(), Shape{1001}));
}

TEST(Extent, AComparisonLeavesAGuardAndAConversionPins) {
  Symbols symbols;
  const Extent length = symbols.add(40);
  EXPECT_TRUE(length <= 512);
  EXPECT_TRUE(all_hold(symbols.guards(), Shape{512}));
  EXPECT_FALSE(all_hold(symbols.guards(), Shape{513}));
  EXPECT_FALSE(all_hold(symbols.guards(), Shape{1}));
  EXPECT_EQ(fmt::format("{}", length * 2), "80");
  EXPECT_TRUE(all_hold(symbols.guards(), Shape{40}));
  EXPECT_FALSE(all_hold(symbols.guards(), Shape{41}));
}

TEST(Extent, EquationsSimplifyWhatIsAdopted) {
  Symbols first;
  const Extent total = first.add(10);
  const Extent past = first.add(9);
  const Extent height = first.add(96);
  EXPECT_TRUE(total == past + 1);
  EXPECT_TRUE(height / 8 * 2 == height / 4);

  Symbols second(Symbols::Purpose::Plan, {10, 9, 96});
  EXPECT_EQ(formula_text(second.adopt(total)), "(n1 + 1)");
  EXPECT_TRUE(surely_multiple(second.adopt(height / 2), 16));
  EXPECT_EQ(second.adopt(past).range(), (Range{2, 16}));
  second.throw_on_fewer_unknowns();
  EXPECT_THROW(static_cast<void>(int64_t{second.adopt(past)}), FewerUnknowns);
}

TEST(Extent, SymbolsThatShareAClassTakeThatOfTheLargest) {
  for (const Shape& example : {Shape{8, 600}, {600, 100}, {129, 129}}) {
    Symbols first;
    const Extents sides{first.add(example[0]), first.add(example[1])};
    Symbols plan(Symbols::Purpose::Plan, example);
    plan.share_class({0, 1});
    for (const Extent side : sides) {
      EXPECT_EQ(plan.adopt(side).range(), (Range{2, 1024}));
      EXPECT_EQ(plan.adopt(side).typical(), 389);
    }
    for (const Shape& values : {Shape{2, 129}, {1024, 17}, {1024, 1024}}) EXPECT_TRUE(all_hold(plan.guards(), values));
    for (const Shape& values : {Shape{128, 128}, {2, 1025}}) EXPECT_FALSE(all_hold(plan.guards(), values));
  }
}

TEST(Extent, OnlyEvaluatesOnceFrozen) {
  Symbols symbols;
  const Extent twice = symbols.add(5) * 2;
  symbols.freeze();
  EXPECT_EQ(twice.at(Shape{7}), 14);
  EXPECT_THROW(static_cast<void>(twice == 10), std::logic_error);
}

/// Seeded arithmetic that branches on its own results, as the passes do.
Extents calculation(int seed, Extents numbers) {
  Random random(seed);
  for (int step = 0; step < 10; ++step) {
    const auto any = [&] {
      return random.below(3) == 0 ? Extent(random.between(-4, 9)) : numbers[random.below(std::ssize(numbers))];
    };
    const Extent x = any();
    const Extent y = any();
    switch (random.below(7)) {
      case 0: numbers.push_back(x + y); break;
      case 1: numbers.push_back(x - y); break;
      case 2: numbers.push_back(x * numbers[random.below(2)]); break;
      case 3: numbers.push_back(y == 0 ? x : x / y); break;
      case 4: numbers.push_back(y == 0 ? x : x % y); break;
      case 5: numbers.push_back(y > 0 ? floor_div(x, y) : -x); break;
      default: numbers.push_back(random.below(2) == 0 ? min_of(x, y) : max_of(x, y));
    }
  }
  return numbers;
}

TEST(Extent, FormulasHoldForAllValuesThatPassTheGuards) {
  int admitted = 0;
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto traced = [&](Symbols& symbols, const Shape& values) {
      return calculation(seed, {symbols.add(values[0]), symbols.add(values[1])});
    };
    Symbols symbols;
    const Extents open = traced(symbols, random.list(2, 2, 20));
    for (int trial = 0; trial < 12; ++trial) {
      const Shape values = random.list(2, 0, 20);
      if (!all_hold(symbols.guards(), values)) continue;
      ++admitted;
      const Shape expected = calculation(seed, values);
      ASSERT_EQ(open.evaluated(values), expected);
      Symbols fresh;
      ASSERT_EQ(shape_text(traced(fresh, values)), shape_text(open));
      Symbols adopter(Symbols::Purpose::Plan, values);
      for (size_t which = 0; which < open.size(); ++which) {
        ASSERT_TRUE(open[which].range().contains(expected[which]));
        const Extent own = adopter.adopt(open[which]);
        ASSERT_EQ(own.at(values), expected[which]);
        ASSERT_TRUE(own.range().contains(expected[which]));
      }
    }
  }
  EXPECT_GT(admitted, 2000);
}

/// A seeded chain of views and sums, whose arguments follow from its input's extents.
Graph chain_of_views(int seed, const Extents& shape) {
  Random random(seed);
  Builder builder;
  Value x = builder.input("x", DataType::F32, shape);
  for (int step = 0; step < 5; ++step) {
    const int axis = random.below(3);
    const Extents now = x.shape();
    Extents amounts(3);
    amounts[axis] = random.between(0, 2);
    switch (random.below(8)) {
      case 0: x = transpose(x, random.permutation(3)); break;
      case 1: x = reshape(x, {now[2], now[0], now[1]}); break;
      case 2: x = reshape(x, {now[0] * now[1], 1, now[2]}); break;
      case 3: x = slice(x, axis, now[axis] - 1, ceil_div(now[axis], 2), -2); break;
      case 4: x = pad(x, amounts, amounts, 7.0); break;
      case 5: x = concat({x, slice(x, axis, now[axis] / 2, 1)}, axis); break;
      case 6: x = x + builder.size(DataType::F32, now[axis] / 3); break;
      default: x = reduce(Function::Add, windows(x, {{.size = 3, .count = now[2], .pad = 1}}, 0.0), {3}, false);
    }
  }
  builder.output("y", x);
  return std::move(builder).finish();
}

TEST(Extent, AGraphAtOtherSizesEqualsOneBuiltForThem) {
  int admitted = 0;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Symbols symbols;
    const Extents shape{symbols.add(random.between(2, 7)), symbols.add(random.between(2, 7)), 4};
    const Graph open = chain_of_views(seed, shape);
    for (int trial = 0; trial < 3; ++trial) {
      const Shape values = random.list(2, 2, 7);
      if (!all_hold(symbols.guards(), values)) continue;
      ++admitted;
      const std::vector inputs{random.tensor(shape.evaluated(values))};
      const std::vector<Tensor> expected = evaluate(chain_of_views(seed, inputs[0].shape()), inputs);
      ASSERT_TRUE(evaluate(graph_at(open, values), inputs) == expected) << to_text(open);
      Symbols adopter(Symbols::Purpose::Plan, values);
      ASSERT_TRUE(evaluate(graph_at(adopted(open, adopter), values), inputs) == expected) << to_text(open);
    }
  }
  EXPECT_GT(admitted, 600);
}

TEST(Extent, ShapeArithmeticIsFollowed) {
  Symbols symbols;
  const Extent height = symbols.add(9);
  Builder builder;
  const Value shape = builder.sizes({height, 64});
  const Value halved = cast(map(Function::Floor, {cast(shape, DataType::F32) * 0.5}), DataType::I64);
  EXPECT_EQ(shape_text(halved.sizes().value()), "(n0 / 2)x32");
  EXPECT_EQ(number_of(slice(halved, 0, 1, 1)), 32);
  // No formula rounds as a third does.
  EXPECT_FALSE((cast(shape, DataType::F32) / 3).sizes());
  EXPECT_TRUE(all_hold(symbols.guards(), Shape{1000}));
}

}  // namespace
}  // namespace infer
