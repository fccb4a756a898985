#include <gtest/gtest.h>

#include <array>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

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
    pads_after.push_back(std::max<int64_t>(random.between(0, 2), 5 - input.extent(axis)));
  }
  return biased_conv(random, input, weights, parameters, pads_after);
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

INSTANTIATE_TEST_SUITE_P(Seeded, ConvolutionChain, testing::Range<unsigned>(0, ceil_div(random_graph_count(), 50)));

TEST(Convolution, ByWinogradAgreesWithTheHostAtEveryEdge) {
  if (test_device().info().largest_work_group < 256) GTEST_SKIP() << "needs larger work-groups";
  RandomGraph random(9);
  const Value odd = same_conv(random, random.input({3, 19, 7, 9}), 38, 3);
  const Value grouped = conv(maximum(odd + random.input({3, 38, 7, 9}), 0), random.weights({72, 19, 3, 3}, 171),
                             {.pads = {0, 2}, .groups = 2}, {1, 1});
  const Graph graph = random.finish({grouped});
  const DeviceRun run = profiled_run(graph, random.inputs(), {.kernels = {.preferred = "winograd"}});
  expect_close(run.outputs, evaluate(graph, random.inputs()), Precision::F32);
  EXPECT_EQ(std::ranges::count(run.kernels, "winograd"), 2);
}

TEST(Convolution, OfALargeStemTakesLongStrips) {
  RandomGraph random(10);
  const Value images = random.input({test_device().info().compute_units, 3, 45, 63});
  const Value stem = conv(images, random.weights({24, 3, 7, 7}, 147), {.strides = {2, 2}, .pads = {3, 3}}, {3, 3});
  const Graph graph = random.finish({maximum(stem, 0)});
  const DeviceRun run = profiled_run(graph, random.inputs(), {.kernels = {.preferred = "direct"}});
  expect_close(run.outputs, run_on_device(graph, random.inputs(), {.kernels = {.preferred = "plain"}}), Precision::F32);
  EXPECT_EQ(std::ranges::count(run.kernels, "direct 8"), 1);
}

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

TEST(Convolution, OfFewPixelsAndManyChannelsAgreesWithTheHost) {
  RandomGraph random(7);
  const Value x = random.input({1, 320, 3, 2});
  const Graph graph = random.finish({maximum(same_conv(random, x, 128, 3) + same_conv(random, x, 128, 1), 0)});
  expect_close(run_on_device(graph, random.inputs(), {.precision = Precision::F16}), evaluate(graph, random.inputs()),
               Precision::F16);
}

TEST(Product, OfFewResultsAndGreatDepthAgreesWithTheHost) {
  RandomGraph random(8);
  const Value rows = matmul(random.input({2, 7, 1024}), random.weights({1024, 19}, 1024)) + random.constant({19});
  const Graph graph = random.finish({rows, maximum(same_conv(random, random.input({1, 128, 3, 4}), 9, 3), 0)});
  expect_close(run_on_device(graph, random.inputs()), evaluate(graph, random.inputs()), Precision::F32);
}

TEST(Network, AgreesWithTheHost) {
  RandomGraph random(3);
  const Graph graph = small_network(random, 1, 13);
  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  for (const Precision precision : {Precision::F32, Precision::TF32, Precision::F16}) {
    expect_close(run_on_device(graph, random.inputs(), {.precision = precision}), expected, precision);
  }
}

struct Forced {
  int64_t batch;
  std::string kernel;
  bool share_launches = true;
};

class LargeNetwork : public testing::TestWithParam<Forced> {};

// Many waves of tiles, where a missing wait would show. It is too large for the host, and for a CPU device.
TEST_P(LargeNetwork, TensorCoresAgreeWithThePlainKernels) {
  if (!has_tensor_cores_for(GetParam().kernel)) GTEST_SKIP() << "needs another NVIDIA GPU";
  RandomGraph random(4);
  const Graph graph = small_network(random, GetParam().batch, 117);
  const RunOptions fast{.precision = Precision::F16,
                        .kernels = {.preferred = GetParam().kernel},
                        .share_launches = GetParam().share_launches};
  expect_close(run_on_device(graph, random.inputs(), fast),
               run_on_device(graph, random.inputs(), {.kernels = {.preferred = "plain"}}), Precision::F16);
}

INSTANTIATE_TEST_SUITE_P(Tilings, LargeNetwork,
                         testing::Values(Forced{1, ""}, Forced{37, ""}, Forced{37, "", false},
                                         Forced{37, "wgmma 64x64"}, Forced{37, "wgmma 64x128"},
                                         Forced{37, "wgmma 64x256"}, Forced{37, "wgmma 128x128"},
                                         Forced{37, "wgmma 128x192"}, Forced{37, "wgmma 128x256"},
                                         Forced{37, "mma 128x64"}, Forced{37, "mma tiles 128x32"},
                                         Forced{37, "mma tiles 128x64"}, Forced{37, "mma tiles 64x64"},
                                         Forced{37, "mma tiles 32x128"}, Forced{37, "mma tiles 128x64x2"},
                                         Forced{37, "mma tiles 128x32x4"}, Forced{37, "mma tiles 64x128x2"},
                                         Forced{37, "mma tiles 32x64x4"}, Forced{37, "mma tiles 32x32x4"}));

}  // namespace
}  // namespace infer
