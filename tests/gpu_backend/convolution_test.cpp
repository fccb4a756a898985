#include <gtest/gtest.h>

#include <array>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "harness.hpp"

namespace infer {
namespace {

Value activation(RandomGraph& random, Value value) {
  switch (random.between(0, 3)) {
    case 0: return maximum(value, 0);
    case 1: return clamp(value, -0.5, 1.5);
    case 2: return value * map(Function::Sigmoid, {value});
    default: return value;
  }
}

/// Joins `value` with an input that has its shape or broadcasts to it, on either side.
Value eltwise(RandomGraph& random, Value value) {
  Shape shape = value.shape();
  for (int64_t& extent : shape) extent = random.between(0, 3) == 0 ? 1 : extent;
  const Value other = random.input(shape);
  using enum Function;
  const Function function = random.one_of<Function>({Add, Subtract, Multiply, Maximum, Minimum});
  return random.between(0, 1) == 0 ? map(function, {value, other}) : map(function, {other, value});
}

Value biased_conv(RandomGraph& random, Value input, const Shape& weights, const Conv& parameters,
                  const Shape& pads_after) {
  const Value sums = conv(input, random.weights(weights, element_count(weights) / weights[0]), parameters, pads_after);
  Shape bias(weights.size() - 1, 1);
  bias[0] = weights[0];
  return sums + random.constant(bias, 0.3);
}

Value random_conv(RandomGraph& random, Value input) {
  const int64_t channels = input.extent(1);
  Conv parameters{.groups = random.one_of<int64_t>({1, 1, 1, channels, channels % 3 == 0 ? 3 : 1})};
  const int64_t each = parameters.groups == channels ? 1 : random.one_of<int64_t>({5, 8, 24, 33, 72});
  Shape weights{parameters.groups * each, channels / parameters.groups};
  Shape pads_after;
  for (int axis = 2; axis < input.rank(); ++axis) {
    weights.push_back(random.between(1, 3));
    parameters.strides.push_back(random.one_of<int64_t>({1, 1, 2}));
    parameters.dilations.push_back(random.one_of<int64_t>({1, 1, 1, 2}));
    parameters.pads.push_back(random.between(0, 2));
    pads_after.push_back(std::max(random.between(0, 2), 5 - input.extent(axis)));
  }
  return biased_conv(random, input, weights, parameters, pads_after);
}

Value same_conv(RandomGraph& random, Value input, int64_t outputs, int64_t size, int64_t stride = 1,
                int64_t groups = 1) {
  const Shape pads(2, size / 2);
  return biased_conv(random, input, {outputs, input.extent(1) / groups, size, size},
                     {.strides = {stride, stride}, .pads = pads, .groups = groups}, pads);
}

/// A stem, pooling, residual blocks of both kinds, and a classifier.
Graph small_network(RandomGraph& random, int64_t batch, int64_t side) {
  Value x = maximum(same_conv(random, random.input({batch, 3, side, side + 3}), 64, 7, 2), 0);
  x = windows(x, {{3, ceil_div(x.extent(2), 2), 2, 1, 1}, {3, ceil_div(x.extent(3), 2), 2, 1, 1}}, lowest(x.type()));
  x = reduce(Function::Maximum, x, {4, 5}, false);
  for (const int64_t stride : {1, 2}) {
    Value branch = maximum(same_conv(random, x, 128, 1), 0);
    branch = maximum(same_conv(random, branch, 128, 3, stride, stride == 1 ? 1 : 32), 0);
    x = maximum(same_conv(random, branch, 256, 1) + same_conv(random, x, 256, 1, stride), 0);
  }
  const Value expanded = clamp(same_conv(random, x, 384, 1), 0, 6);
  x = x + same_conv(random, clamp(same_conv(random, expanded, 384, 3, 1, 384), 0, 6), 256, 1);
  const Value features = reshape(mean(x, {2, 3}, true), {batch, 256});
  return random.finish({matmul(features, transpose(random.weights({70, 256}, 256), {1, 0})) + random.constant({70})});
}

Precision precision_for(unsigned seed) {
  return std::array{Precision::F32, Precision::F16, Precision::TF32, Precision::F16}.at(seed % 4);
}

class ConvolutionChain : public testing::TestWithParam<unsigned> {};

TEST_P(ConvolutionChain, AgreesWithTheHostInEveryConfiguration) {
  RandomGraph random(GetParam());
  Shape shape{random.between(1, 3), random.one_of<int64_t>({1, 3, 6, 20, 67})};
  const auto axes = random.one_of<int64_t>({1, 2, 2, 2, 2, 3});
  for (int64_t axis = 0; axis < axes; ++axis) shape.push_back(random.between(3, axes == 3 ? 5 : 13));
  Value value = random.input(shape);
  for (int layer = 0; layer < 2; ++layer) {
    value = activation(random, random_conv(random, value));
    if (random.between(0, 2) != 0) value = activation(random, eltwise(random, value));
  }
  const Graph graph = random.finish({value});
  expect_right_in_every_configuration(graph, random.inputs(), precision_for(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Seeded, ConvolutionChain, testing::Range(0U, 12U));

TEST(Convolution, SpreadsItsInputWhenTransposed) {
  RandomGraph random(1);
  const Value value = conv(random.input({2, 6, 5, 4}), random.weights({18, 3, 3, 3}, 27),
                           {.pads = {2, 1}, .spreads = {2, 3}, .groups = 2}, {1, 2});
  const Graph graph = random.finish({value});
  expect_right_in_every_configuration(graph, random.inputs(), Precision::F32);
}

TEST(Convolution, ReadsItsOwnInputInTheEpilogue) {
  RandomGraph random(2);
  const Value x = same_conv(random, random.input({2, 5, 9, 11}), 20, 1);
  const Graph graph = random.finish({same_conv(random, x - same_conv(random, x, 20, 3), 7, 1)});
  expect_close(run_on_device(graph, random.inputs(), {.precision = Precision::F16}), evaluate(graph, random.inputs()),
               Precision::F16);
}

TEST(Network, AgreesWithTheHost) {
  RandomGraph random(3);
  const Graph graph = small_network(random, 1, 13);
  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  for (const Precision precision : {Precision::F32, Precision::TF32, Precision::F16}) {
    expect_close(run_on_device(graph, random.inputs(), {.precision = precision}), expected, precision);
  }
}

// Large enough for many waves of tiles, where a missing wait would show. A CPU device has no such kernels.
TEST(Network, TensorCoresAgreeWithThePlainKernels) {
  if (test_device().info().cuda_capability < 80) GTEST_SKIP() << "needs an NVIDIA GPU";
  for (const int64_t batch : {1, 37}) {
    RandomGraph random(4);
    const Graph graph = small_network(random, batch, 117);
    const std::vector<Tensor> expected = run_on_device(graph, random.inputs(), {.kernels = {.preferred = "plain"}});
    for (const std::string& name : configuration_names(graph, Precision::F16)) {
      SCOPED_TRACE(name);
      const RunOptions options{.precision = Precision::F16, .kernels = {.preferred = name}};
      if (name.starts_with("wgmma"))
        expect_close(run_on_device(graph, random.inputs(), options), expected, Precision::F16);
    }
    const RunOptions separately{.precision = Precision::F16, .share_launches = false};
    expect_close(run_on_device(graph, random.inputs(), separately), expected, Precision::F16);
  }
}

}  // namespace
}  // namespace infer
