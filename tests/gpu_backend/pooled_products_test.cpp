// A convolution and the max pooling after it in one tile, which only Hopper has.

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>

#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/max_pooling.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

struct Pool {
  int64_t window = 3;
  int64_t pad = 1;
  bool rounds_up = false;
  double fill = -std::numeric_limits<double>::infinity();
  int64_t stride = 2;
  Function function = Function::Maximum;
};

Value pooled(Value x, const Pool& pool) {
  const auto slide = [&](int axis) {
    const Extent room = x.extent(axis) + 2 * pool.pad - pool.window + (pool.rounds_up ? 1 : 0);
    return Window{pool.window, room / pool.stride + 1, pool.stride, 1, pool.pad};
  };
  return reduce(pool.function, windows(x, {slide(2), slide(3)}, pool.fill), {4, 5}, false);
}

int64_t count_poolings(const Graph& graph) {
  return std::ranges::count_if(regions_of(graph),
                               [&](const Region& region) { return pooling_after_product(graph, region).has_value(); });
}

/// The last layer keeps the maxima from being an output.
Graph finished(RandomGraph& random, Value maxima) { return random.finish({same_conv(random, maxima, 8, 1)}); }

int64_t count_planned_poolings(const Graph& graph, int capability = 90) {
  return count_poolings(run_passes(graph, Selector(nvidia(capability), {}), {.precision = Precision::F16}));
}

TEST(PooledProducts, AreForHopper) {
  for (const int capability : {86, 90}) {
    RandomGraph random(1);
    EXPECT_EQ(count_planned_poolings(small_network(random, 4, 224), capability), capability == 90 ? 1 : 0);
  }
}

TEST(PooledProducts, AreNotForOtherWindows) {
  for (const Pool& pool :
       {Pool{.window = 4}, {.pad = 2}, {.fill = 0.1}, {.stride = 1}, {.function = Function::Minimum}}) {
    RandomGraph random(1);
    const Value image = same_conv(random, random.input({4, 64, 112, 112}), 64, 3);
    EXPECT_EQ(count_planned_poolings(finished(random, pooled(image, pool))), 0);
  }
}

TEST(PooledProducts, AreNotForAnImageThatIsNeededAgain) {
  RandomGraph random(1);
  const Value image = same_conv(random, random.input({4, 64, 112, 112}), 64, 3);
  const Value halved = pooled(image, {}) + same_conv(random, image, 64, 3, 2);
  EXPECT_EQ(count_planned_poolings(finished(random, halved)), 0);
}

TEST(PooledProducts, AreNotForADeepLayerWhoseBoxesWouldBeHalfEmpty) {
  RandomGraph random(1);
  const Value image = same_conv(random, random.input({64, 256, 18, 18}), 256, 3);
  EXPECT_EQ(count_planned_poolings(finished(random, pooled(image, {.window = 2, .pad = 0}))), 0);
}

/// Every configuration gives the bits of two layers. With few multiprocessors tiles are long, and with all they are
/// short.
void expect_same_bits_as_apart(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision) {
  DeviceInfo device = test_device().info();
  const Selector usual(device, {});
  const Graph apart = run_passes(graph, usual, {.precision = precision, .disabled = {"join-products"}});
  const std::vector<Tensor> expected = Executable(test_device(), usual, apart).run(inputs);
  const auto expect_same = [&](const Selector& selector) {
    const Graph joined = run_passes(graph, selector, {.precision = precision});
    ASSERT_EQ(count_poolings(joined), 1);
    EXPECT_TRUE(Executable(test_device(), selector, joined, {.poison_memory = true}).run(inputs) == expected);
  };

  const Graph joined = run_passes(graph, usual, {.precision = precision});
  ASSERT_EQ(count_poolings(joined), 1);
  for (const Region& region : regions_of(joined)) {
    if (!pooling_after_product(joined, region)) continue;
    for (const std::string& name : usual.configuration_names(joined, region)) {
      SCOPED_TRACE(name);
      expect_same({device, {.preferred = name}});
    }
  }
  device.compute_units = 4;
  expect_same({device, {}});
}

struct PooledLayer {
  std::string name;
  Pool pool;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t taps = 3;
};

void PrintTo(const PooledLayer& layer, std::ostream* out) { *out << layer.name; }

class PooledProductsOnDevice : public testing::TestWithParam<PooledLayer> {
 protected:
  void SetUp() override {
    if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  }
};

// Most maxima are negative, where padding would show.
TEST_P(PooledProductsOnDevice, OfHalvesChangeNoBit) {
  const auto& [name, pool, height, width, channels, taps] = GetParam();
  RandomGraph random(2);
  const Value sums = same_conv(random, random.input({2, 24, height, width}), channels, taps);
  const Value image = sums + random.constant({height, width}) - 2;
  const Value maxima = pooled(image, pool);
  const Graph graph = finished(random, pool.rounds_up ? maxima * random.constant({channels, 1, 1}) + 1 : maxima);
  expect_same_bits_as_apart(graph, random.inputs(), Precision::F16);
}

TEST_P(PooledProductsOnDevice, OfBytesChangeNoBit) {
  auto [name, pool, height, width, channels, taps] = GetParam();
  RandomGraph random(3);
  const ByteFormat format{pool.pad == 1 ? DataType::I8 : DataType::U8};
  const Value sums = quantized_conv(random, requantized(random.input({2, 32, height, width}, 2)), channels, taps);
  pool.fill = std::max(pool.fill, to_double(lowest(format.type)));
  const Value maxima = from_bytes(pooled(to_bytes(sums, format), pool), format);
  const Graph graph = random.finish({quantized_conv(random, maxima, 8, 1)});
  expect_same_bits_as_apart(graph, random.inputs(), Precision::Int8);
}

INSTANTIATE_TEST_SUITE_P(Windows, PooledProductsOnDevice,
                         testing::Values(PooledLayer{"Padded", {}, 27, 150, 64},
                                         PooledLayer{"Unpadded", {.pad = 0}, 29, 47, 96},
                                         PooledLayer{"Overhanging", {.pad = 0, .rounds_up = true}, 42, 38, 60},
                                         PooledLayer{"PaddedWithZeros", {.rounds_up = true, .fill = 0}, 26, 46, 24},
                                         PooledLayer{"Pairs", {.window = 2, .pad = 0}, 31, 41, 256, 1},
                                         PooledLayer{"PaddedPairs", {.window = 2}, 14, 30, 128}),
                         testing::PrintToStringParamName());

TEST(PooledProducts, ReportAnOverflowThatTheMaximaHide) {
  if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  RandomGraph random(4);
  const Value image = same_conv(random, random.input({1, 24, 28, 24}), 64, 3);
  const Selector selector(test_device().info(), {});
  const Graph graph = run_passes(finished(random, map(Function::Sigmoid, {pooled(image, {})})), selector,
                                 {.precision = Precision::F16});
  ASSERT_EQ(count_poolings(graph), 1);
  Executable executable(test_device(), selector, graph);
  EXPECT_NO_THROW(executable.run(random.inputs()));
  EXPECT_THROW(executable.run(std::vector{random.tensor({1, 24, 28, 24}, 6e4)}), HalfOverflow);
}

}  // namespace
}  // namespace infer
