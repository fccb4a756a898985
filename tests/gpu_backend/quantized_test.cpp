// The arithmetic of these graphs is exact and full of ties, so every kernel must give the host's very bytes.

#include <gtest/gtest.h>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "networks.hpp"

namespace infer {
namespace {

using enum DataType;

ByteFormat random_format(RandomGraph& random) {
  return random.one_of<ByteFormat>({{U8}, {U8}, {I8}, {I8}, {I8, -128}, {U8, 121}, {I8, -7}});
}

Value random_layer(RandomGraph& random, Value input) {
  const int64_t channels = input.extent(1);
  const auto groups = random.one_of<int64_t>({1, 1, 1, channels, channels % 2 == 0 ? 2 : 1});
  const int64_t outputs = groups == channels ? channels : groups * random.one_of<int64_t>({9, 24, 64, 128, 250});
  const Shape window{outputs, channels / groups, random.between(1, 3), random.between(1, 3)};
  const Value weights =
      quantized_weights(random, window, 0, random.one_of<ByteFormat>({{I8}, {I8}, {I8, -3}, {U8, 125}}));
  const Conv parameters{
      .strides = {random.between(1, 2), 1}, .pads = {random.between(0, 1), random.between(0, 1)}, .groups = groups};
  const Value sums = conv(input, weights, parameters, {window[2] - 1, window[3] - 1});
  if (random.between(0, 1) == 0) return sums;
  return maximum(sums + requantized(random.input(sums.shape(), 2), random_format(random)), 0);
}

class QuantizedChain : public testing::TestWithParam<unsigned> {};

TEST_P(QuantizedChain, AgreesWithTheHostInEveryConfiguration) {
  RandomGraph random(GetParam());
  Value value =
      random.input({random.between(1, 2), random.one_of<int64_t>({3, 20, 64, 134}), 3, random.between(3, 5)}, 2);
  for (int layer = 0; layer < 2; ++layer) value = random_layer(random, requantized(value, random_format(random)));
  const Graph graph = random.finish({to_bytes(value, random_format(random))});
  expect_right_in_every_configuration(graph, random.inputs(), Precision::F32);
}

INSTANTIATE_TEST_SUITE_P(Seeded, QuantizedChain, testing::Range<unsigned>(0, ceil_div(random_graph_count(), 100)));

TEST(QuantizedProduct, SumsPastWhatAFloatHolds) {
  RandomGraph random(1);
  const auto bytes = [&](const Shape& shape) {
    return random.input(Tensor::generate(U8, shape, [&](int64_t) { return random.between(250, 255); }));
  };
  const Value left = bytes({3, 1100});
  const Graph graph = random.finish({matmul(cast(left, I32), cast(bytes({1100, 9}), I32))});
  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  for (const std::string& name : configuration_names(graph, Precision::F32)) {
    EXPECT_TRUE(run_on_device(graph, random.inputs(), {.kernels = {.preferred = name}}) == expected) << name;
  }
}

TEST(QuantizedProduct, OfFewPixelsAndManyChannelsAgreesWithTheHost) {
  RandomGraph random(2);
  const Value x = requantized(random.input({1, 512, 2, 2}, 2));
  const Graph graph = random.finish({to_bytes(quantized_conv(random, x, 64, 3))});
  EXPECT_TRUE(run_on_device(graph, random.inputs()) == evaluate(graph, random.inputs()));
}

TEST(QuantizedNetwork, AgreesWithTheHost) {
  RandomGraph random(3);
  const Graph graph = quantized_network(random, 1, 9);
  EXPECT_TRUE(run_on_device(graph, random.inputs()) == evaluate(graph, random.inputs()));
}

class LargeQuantizedNetwork : public testing::TestWithParam<const char*> {};

TEST_P(LargeQuantizedNetwork, TensorCoresAgreeWithThePlainKernels) {
  if (test_device().info().cuda_capability < 80 || !has_tensor_cores_for(GetParam()))
    GTEST_SKIP() << "needs another NVIDIA GPU";
  RandomGraph random(4);
  const Graph graph = quantized_network(random, 37, 117);
  expect_close(
      run_on_device(graph, random.inputs(), {.precision = Precision::Int8, .kernels = {.preferred = GetParam()}}),
      run_on_device(graph, random.inputs(), {.kernels = {.portable = true, .preferred = "plain"}}), Precision::F32);
}

INSTANTIATE_TEST_SUITE_P(Tilings, LargeQuantizedNetwork,
                         testing::Values("", "wgmma 64x64", "wgmma 64x128", "wgmma 128x64", "wgmma 128x192",
                                         "wgmma 128x256", "mma 128x64", "mma tiles 64x64", "mma tiles 64x64x4",
                                         "gemm"));

}  // namespace
}  // namespace infer
