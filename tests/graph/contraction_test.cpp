#include "graph/analysis/contraction.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "cases.hpp"
#include "graph/builder/expressions.hpp"

// The kernels and the evaluator share Contraction, so comparing them cannot show a fault in it. These tests can.

namespace infer {
namespace {

/// The input with its spreads and padding written out as zeros.
Tensor with_zeros(const Tensor& input, const Conv& conv, const Shape& pads_after) {
  Shape shape = input.shape();
  for (size_t axis = 0; axis < pads_after.size(); ++axis) {
    shape[axis + 2] = conv.pads[axis] + (shape[axis + 2] - 1) * conv.spreads[axis] + 1 + pads_after[axis];
  }
  std::map<Position, double> moved;
  for (const Position& from : positions_of(input.shape())) {
    Position to = from;
    for (size_t axis = 0; axis < pads_after.size(); ++axis) {
      to[axis + 2] = conv.pads[axis] + from[axis + 2] * conv.spreads[axis];
    }
    moved[to] = element(input, from);
  }
  return tabulate(shape, [&](const Position& at) { return moved[at]; });
}

/// Slides the weights over every place where they fit.
Tensor convolve_unpadded(const Tensor& input, const Tensor& weights, const Conv& conv) {
  const Shape window(weights.shape().begin() + 2, weights.shape().end());
  const int64_t channels = weights.shape()[1];
  Shape shape{input.shape()[0], weights.shape()[0]};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    shape.push_back(ceil_div(input.shape()[axis + 2] - (window[axis] - 1) * conv.dilations[axis], conv.strides[axis]));
  }
  return tabulate(shape, [&](const Position& at) {
    const int64_t group = at[1] / (shape[1] / conv.groups);
    double sum = 0;
    for (const Position& tap : positions_of(window)) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        Position pixel{at[0], group * channels + channel};
        Position weight{at[1], channel};
        for (size_t axis = 0; axis < window.size(); ++axis) {
          pixel.push_back(at[axis + 2] * conv.strides[axis] + tap[axis] * conv.dilations[axis]);
          weight.push_back(tap[axis]);
        }
        sum += element(input, pixel) * element(weights, weight);
      }
    }
    return sum;
  });
}

/// Checks that (batch, row, column) names each element of the product once.
void expect_covered_once(Value product) {
  const Contraction contraction(product.builder().graph(), product.id());
  const Shape extents{contraction.batches(), contraction.rows(), contraction.columns()};
  const Coordinates variables = coordinates_of(extents);
  const Coordinates result = contraction.result(variables[0], variables[1], variables[2]);
  std::vector<Position> covered;
  for (const Position& at : positions_of(extents)) covered.push_back(evaluate(result, at));
  std::ranges::sort(covered);
  EXPECT_EQ(covered, positions_of(product.shape()));
}

TEST(Contraction, ConvolutionsAgreeWithPlainLoops) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int axes = 1 + random.below(3);
    const int64_t most = axes == 3 ? 2 : 3;
    const Conv parameters{.strides = random.list(axes, 1, 3),
                          .dilations = random.list(axes, 1, 2),
                          .pads = random.list(axes, -1, most),
                          .spreads = random.list(axes, 1, seed % 2 == 0 ? 1 : most),
                          .groups = random.between(1, most)};
    const int64_t channels = random.between(1, most);
    Shape input_shape{random.between(1, 2), parameters.groups * channels};
    Shape weights_shape{parameters.groups * random.between(1, most), channels};
    Shape pads_after;
    for (int axis = 0; axis < axes; ++axis) {
      input_shape.push_back(random.between(1, 9 / axes));
      weights_shape.push_back(random.between(1, most));
      const int64_t least = (weights_shape.back() - 1) * parameters.dilations[axis] -
                            (input_shape.back() - 1) * parameters.spreads[axis] - parameters.pads[axis];
      pads_after.push_back(std::max(least, random.between(-1, 2)));
    }
    const Tensor input = random.tensor(input_shape);
    const Tensor weights = random.tensor(weights_shape);
    const Tensor expected = convolve_unpadded(with_zeros(input, parameters, pads_after), weights, parameters);

    Experiment experiment;
    const Value product = conv(experiment.input(input), experiment.input(weights), parameters, pads_after);
    EXPECT_EQ(product.shape(), expected.shape());
    EXPECT_EQ(experiment.result(product).doubles(), expected.doubles());
    expect_covered_once(product);
  }
}

TEST(Contraction, AConvolutionWorkedOnPaper) {
  Experiment experiment;
  // Spread and padded, the input is 0 1 0 2 0 3.
  const Value product = conv(experiment.floats({1, 1, 3}, {1, 2, 3}), experiment.floats({1, 1, 2}, {10, 1}),
                             {.pads = {1}, .spreads = {2}});
  EXPECT_EQ(experiment.result(product).doubles(), (std::vector<double>{1, 10, 2, 20, 3}));
}

/// Element (row, column) of the matrix that a result at `at` takes from `operand`.
double matrix_element(const Tensor& operand, const Position& at, int64_t row, int64_t column) {
  const Shape& shape = operand.shape();
  Position position(at.end() - std::ssize(shape), at.end() - 2);
  for (size_t axis = 0; axis < position.size(); ++axis) position[axis] %= shape[axis];
  position.insert(position.end(), {row, column});
  return element(operand, position);
}

TEST(Contraction, MatrixProductsAgreeWithPlainLoops) {
  for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape batches = random.list(2, 2, 3);
    const auto random_operand = [&](int64_t rows, int64_t columns) {
      Shape shape(batches.begin() + random.below(3), batches.end());
      for (int64_t& extent : shape) extent = random.below(3) == 0 ? 1 : extent;
      shape.insert(shape.end(), {rows, columns});
      return random.tensor(shape);
    };
    const int64_t depth = random.between(0, 4);
    const Tensor left = random_operand(random.between(1, 4), depth);
    const Tensor right = random_operand(depth, random.between(1, 4));

    Experiment experiment;
    const Value product = matmul(experiment.input(left), experiment.input(right));
    const Tensor expected = tabulate(product.shape(), [&](const Position& at) {
      double sum = 0;
      for (int64_t step = 0; step < depth; ++step) {
        sum += matrix_element(left, at, at.end()[-2], step) * matrix_element(right, at, step, at.back());
      }
      return sum;
    });
    EXPECT_EQ(experiment.result(product).doubles(), expected.doubles());
    expect_covered_once(product);
  }
}

TEST(Contraction, OneRightMatrixMakesOneBatch) {
  Builder builder;
  const Value product =
      matmul(builder.input("left", DataType::F32, {2, 3, 4}), builder.input("right", DataType::F32, {4, 5}));
  const Contraction contraction(builder.graph(), product.id());
  EXPECT_EQ((Shape{contraction.batches(), contraction.rows(), contraction.columns(), contraction.depth()}),
            (Shape{1, 6, 5, 4}));
}

}  // namespace
}  // namespace infer
