#include "graph/builder/views.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "cases.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// A value, and what it should hold according to plain loops that make each step's whole tensor.
struct ViewTwin {
  Value value;
  Tensor expected;
};

/// `operand` read at `source(position)`, or `fill` where that is outside it.
Tensor read(const Tensor& operand, const Shape& shape, double fill, const auto& source) {
  return tabulate(shape, [&](const Position& at) {
    const Position from = source(at);
    return contains(operand.shape(), from) ? element(operand, from) : fill;
  });
}

ViewTwin reshaped(Random& random, const ViewTwin& twin) {
  Shape shape(random.between(1, 4), 1);
  for (int64_t rest = twin.expected.size(), factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) shape[random.below(std::ssize(shape))] *= factor;
  }
  return {reshape(twin.value, shape), twin.expected.reshaped(shape)};
}

ViewTwin transposed(Random& random, const ViewTwin& twin) {
  const std::vector<int> order = random.permutation(twin.value.rank());
  Shape shape;
  for (const int axis : order) shape.push_back(twin.expected.shape()[axis]);
  return {transpose(twin.value, order), read(twin.expected, shape, 0, [&](const Position& at) {
            Position from(at.size());
            for (size_t axis = 0; axis < at.size(); ++axis) from[order[axis]] = at[axis];
            return from;
          })};
}

ViewTwin broadcasted(Random& random, const ViewTwin& twin) {
  const Shape& before = twin.expected.shape();
  Shape shape{random.between(1, 2)};
  for (const int64_t extent : before) shape.push_back(extent == 1 ? random.between(1, 2) : extent);
  return {broadcast(twin.value, shape), read(twin.expected, shape, 0, [&](const Position& at) {
            Position from(before.size());
            for (size_t axis = 0; axis < from.size(); ++axis) from[axis] = at[axis + 1] % before[axis];
            return from;
          })};
}

ViewTwin sliced(Random& random, const ViewTwin& twin) {
  Shape shape = twin.expected.shape();
  const int axis = random.below(twin.value.rank());
  const int64_t start = random.between(0, shape[axis] - 1);
  const int64_t step = random.below(2) == 0 ? random.between(1, 3) : random.between(-3, -1);
  shape[axis] = 1 + (step > 0 ? (shape[axis] - 1 - start) / step : start / -step);
  return {slice(twin.value, axis, start, shape[axis], step), read(twin.expected, shape, 0, [&](Position at) {
            at[axis] = start + at[axis] * step;
            return at;
          })};
}

ViewTwin padded(Random& random, const ViewTwin& twin) {
  Shape shape = twin.expected.shape();
  const int axis = random.below(twin.value.rank());
  Shape before(shape.size());
  Shape after(shape.size());
  before[axis] = random.between(-1, 2);
  after[axis] = random.between(std::max<int64_t>(1 - shape[axis] - before[axis], -1), 2);
  shape[axis] += before[axis] + after[axis];
  const double fill = -1 - random.below(2);
  return {pad(twin.value, before, after, fill), read(twin.expected, shape, fill, [&](Position at) {
            at[axis] -= before[axis];
            return at;
          })};
}

ViewTwin windowed(Random& random, const ViewTwin& twin) {
  const Window window{random.between(1, 3), random.between(1, 4), random.between(1, 3), random.between(1, 2),
                      random.between(0, 2)};
  Shape shape = twin.expected.shape();
  shape.back() = window.count;
  shape.push_back(window.size);
  const double fill = -1 - random.below(2);
  return {windows(twin.value, {window}, fill), read(twin.expected, shape, fill, [&](const Position& at) {
            Position from(at.begin(), at.end() - 1);
            from.back() = from.back() * window.stride + at.back() * window.dilation - window.pad;
            return from;
          })};
}

TEST(Views, ChainsAgreeWithPlainLoops) {
  constexpr std::array kSteps{reshaped, transposed, broadcasted, sliced, padded, windowed};
  for (int seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    Experiment experiment;
    const Shape shape = random.list(random.between(1, 3), 1, 6);
    const Tensor numbered = Tensor::generate(DataType::F32, shape, [](int64_t offset) { return offset; });
    ViewTwin twin{experiment.input(numbered), numbered};
    for (int length = 0; length < 6 && twin.expected.size() < 400; ++length) {
      twin = kSteps.at(random.below(kSteps.size()))(random, twin);
    }
    const Tensor result = experiment.result(twin.value);
    ASSERT_EQ(result.shape(), twin.expected.shape()) << "seed " << seed;
    ASSERT_EQ(result.doubles(), twin.expected.doubles()) << "seed " << seed;
  }
}

TEST(Views, ThatUndoEachOtherLeaveTheOperand) {
  Builder builder;
  const Value input = builder.input("input", DataType::F32, {2, 6, 5});
  EXPECT_EQ(reshape(reshape(input, {3, 20}), {2, 6, 5}), input);
  EXPECT_EQ(transpose(transpose(input, {2, 0, 1}), {1, 2, 0}), input);
  EXPECT_EQ(slice(slice(input, 1, 5, 6, -1), 1, 5, 6, -1), input);
  EXPECT_EQ(slice(pad(input, {0, 2, 0}, {0, 1, 0}, 7.0), 1, 2, 6), input);
}

TEST(Views, MergeUnlessTheirFillsDiffer) {
  Experiment experiment;
  const Value input = experiment.floats({1}, {5});
  const Value inner = pad(input, {1}, {0}, 1.0);
  EXPECT_EQ(pad(inner, {1}, {0}, 1.0).input(0), input);

  const Value outer = pad(inner, {1}, {0}, 2.0);
  EXPECT_EQ(outer.input(0), inner);
  EXPECT_EQ(experiment.result(outer).doubles(), (std::vector<double>{2, 1, 5}));
}

TEST(Views, TakeTensorsWithoutElements) {
  Experiment experiment;
  const Value empty = slice(experiment.floats({2, 2}, {1, 2, 3, 4}), 0, 2, 0);
  EXPECT_EQ(experiment.result(reshape(empty, {5, 0})).shape(), (Shape{5, 0}));
  EXPECT_EQ(experiment.result(pad(empty, {1, 0}, {0, 0}, 7.0)).doubles(), (std::vector<double>{7, 7}));
}

TEST(Views, RefuseArgumentsThatDoNotSuitTheOperand) {
  Builder builder;
  const Value input = builder.input("input", DataType::F32, {2, 3});
  EXPECT_THROW(reshape(input, {4, 2}), ModelError);
  EXPECT_THROW(reshape(input, {-2, -3}), ModelError);
  EXPECT_THROW(transpose(input, {0, 0}), ModelError);
  EXPECT_THROW(transpose(input, {0}), ModelError);
  EXPECT_THROW(broadcast(input, {2, 1}), ModelError);
  EXPECT_THROW(slice(input, 1, 1, 2, 2), ModelError);
  EXPECT_THROW(slice(input, 1, 0, 2, -1), ModelError);
  EXPECT_THROW(pad(input, {1}, {1}, 0.0), ModelError);
  EXPECT_THROW(pad(input, {0, -2}, {0, -2}, 0.0), ModelError);
  EXPECT_THROW(windows(input, {{1, 1}, {1, 1}, {1, 1}}, 0.0), ModelError);
}

}  // namespace
}  // namespace infer
