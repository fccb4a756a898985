#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "cases.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

using enum DataType;
using Doubles = std::vector<double>;
using Integers = std::vector<int64_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

class Evaluator : public testing::Test, public Experiment {
 protected:
  Doubles doubles(Value value) { return result(value).doubles(); }
  Integers exact(Value value) { return result(value).integers(); }
};

TEST_F(Evaluator, BroadcastsAndKeepsTheOrderOfOperands) {
  const Value column = floats({2, 1}, {10, 20});
  const Value row = floats({3}, {1, 2, 4});
  EXPECT_EQ(doubles(column - row), (Doubles{9, 8, 6, 19, 18, 16}));
  EXPECT_EQ(doubles(8 / row), (Doubles{8, 4, 2}));
  EXPECT_EQ(doubles(where(less(row, 2), column, row)), (Doubles{10, 2, 4, 20, 2, 4}));
}

TEST_F(Evaluator, KnowsTheRealFunctions) {
  using enum Function;
  const Value half = floats({}, {0.5});
  for (const auto& [function, value] : {std::pair{Sqrt, 0.70710678},
                                        {Exp, 1.64872127},
                                        {Log, -0.69314718},
                                        {Tanh, 0.46211716},
                                        {Erf, 0.52049988},
                                        {Sigmoid, 0.62245933}}) {
    EXPECT_NEAR(doubles(map(function, {half}))[0], value, 1e-7) << name_of(function);
  }
  EXPECT_EQ(doubles(map(Power, {half, -3})), Doubles{8});
  EXPECT_EQ(doubles(map(Round, {floats({4}, {0.5, 1.5, 2.5, -1.5})})), (Doubles{0, 2, 2, -2}));
}

TEST_F(Evaluator, NanWinsAMinimumOrMaximumFromEitherSide) {
  const Value nan = floats({}, {std::nanf("")});
  for (const Value value : {minimum(nan, 1), minimum(1, nan), maximum(nan, 1), maximum(1, nan)}) {
    EXPECT_TRUE(std::isnan(doubles(value)[0]));
  }
}

TEST_F(Evaluator, IntegersWrapAndNeverTrap) {
  EXPECT_EQ(exact(integers(I8, {127, -128}) + 1), (Integers{-128, -127}));
  EXPECT_EQ(exact(integers(U8, {0}) - 1), Integers{255});
  const Value dividends = integers(I64, {7, -7, 7, kLeast});
  const Value divisors = integers(I64, {-2, 2, 0, -1});
  EXPECT_EQ(exact(dividends / divisors), (Integers{-3, -3, 0, kLeast}));
  EXPECT_EQ(exact(map(Function::Remainder, {dividends, divisors})), (Integers{1, -1, 0, 0}));
}

TEST_F(Evaluator, WideIntegersStayExact) {
  constexpr int64_t kPastDoubles = (int64_t{1} << 53) + 1;
  EXPECT_EQ(exact(integers(I64, {kPastDoubles}) + 2), Integers{kPastDoubles + 2});
  EXPECT_EQ(exact(less(integers(U64, {-1, 0}), 1)), (Integers{0, 1}));
}

TEST_F(Evaluator, CastsRoundAsTheirTypesDo) {
  EXPECT_EQ(exact(cast(floats({2}, {2.9, -2.9}), I32)), (Integers{2, -2}));
  EXPECT_EQ(exact(cast(floats({2}, {0.25, 0}), Bool)), (Integers{1, 0}));
  EXPECT_EQ(doubles(cast(floats({4}, {2049, 2051, 65519, 65520}), F16)), (Doubles{2048, 2052, 65504, kInfinity}));
}

TEST_F(Evaluator, ReducesAlongAnyAxes) {
  const Value cube = floats({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(result(reduce(Function::Add, cube, {2, 0}, false)), Tensor::of_floats({2}, {14, 22}));
  EXPECT_EQ(result(reduce(Function::Multiply, cube, {1}, true)), Tensor::of_floats({2, 1, 2}, {3, 8, 35, 48}));
  EXPECT_EQ(result(reduce(Function::Maximum, -cube, {0, 1, 2}, false)), Tensor::of_floats({}, {-1}));
  EXPECT_EQ(doubles(mean(cube, {0}, false)), (Doubles{3, 4, 5, 6}));
}

TEST_F(Evaluator, ReducesNothingToTheIdentity) {
  const Value empty = floats({0}, {});
  EXPECT_EQ(doubles(reduce(Function::Add, empty, {0}, false)), Doubles{0});
  EXPECT_EQ(doubles(reduce(Function::Multiply, empty, {0}, false)), Doubles{1});
  EXPECT_EQ(doubles(reduce(Function::Maximum, empty, {0}, false)), Doubles{-kInfinity});
  EXPECT_EQ(exact(reduce(Function::Minimum, cast(empty, I8), {0}, false)), Integers{127});
}

TEST_F(Evaluator, SumsInDoublePrecision) {
  EXPECT_EQ(doubles(reduce(Function::Add, floats({3}, {1e8, 1, -1e8}), {0}, false)), Doubles{1});
}

TEST_F(Evaluator, SoftmaxTakesLargeValues) {
  EXPECT_THAT(doubles(softmax(floats({2}, {1000, 1001}), {0})),
              testing::Pointwise(testing::DoubleNear(1e-7), {0.26894142, 0.73105858}));
}

TEST_F(Evaluator, ConcatenatesPartsOfAnyLength) {
  const Value joined = concat({floats({2, 1}, {1, 4}), floats({2, 0}, {}), floats({2, 2}, {2, 3, 5, 6})}, 1);
  EXPECT_EQ(result(joined), Tensor::of_floats({2, 3}, {1, 2, 3, 4, 5, 6}));
}

TEST_F(Evaluator, GathersByDataAndReportsAnIndexOutOfRange) {
  const Value table = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const auto columns = [&](const Integers& indices) {
    return gather(table, {2, 2}, {Index::variable(0, 2), std::nullopt}, {integers(I32, indices)});
  };
  EXPECT_EQ(doubles(columns({2, 0})), (Doubles{3, 1, 6, 4}));
  EXPECT_THROW(result(columns({0, 3})), ModelError);
}

}  // namespace
}  // namespace infer
