// A convolution and the max pooling or the filter after it in one tile, which only Hopper has.

#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/image_windows.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

int64_t count_windows(const Graph& graph) {
  return std::ranges::count_if(regions_of(graph),
                               [&](const Region& region) { return windows_after_product(graph, region).has_value(); });
}

/// The last layer keeps the windows' result from being an output.
Graph finished(RandomGraph& random, Value result) { return random.finish({same_conv(random, result, 8, 1)}); }

int64_t count_planned_windows(const Graph& graph, int capability = 90) {
  return count_windows(run_passes(graph, Selector(nvidia(capability), {}), {.precision = Precision::F16}));
}

TEST(PooledProducts, AreForHopper) {
  for (const int capability : {86, 90}) {
    RandomGraph random(1);
    const Value image = maximum(same_conv(random, random.input({4, 3, 224, 227}), 64, 7, 2), 0);
    EXPECT_EQ(count_planned_windows(finished(random, pooled(image, {})), capability), capability == 90 ? 1 : 0);
  }
}

TEST(PooledProducts, AreNotForOtherWindows) {
  for (const Pool& pool :
       {Pool{.window = 4}, {.pad = 2}, {.fill = 0.1}, {.stride = 1}, {.function = Function::Minimum}}) {
    RandomGraph random(1);
    const Value image = same_conv(random, random.input({4, 64, 112, 112}), 64, 3);
    EXPECT_EQ(count_planned_windows(finished(random, pooled(image, pool))), 0);
  }
}

TEST(PooledProducts, AreNotForAnImageThatIsNeededAgain) {
  RandomGraph random(1);
  const Value image = same_conv(random, random.input({4, 64, 112, 112}), 64, 3);
  const Value halved = pooled(image, {}) + same_conv(random, image, 64, 3, 2);
  EXPECT_EQ(count_planned_windows(finished(random, halved)), 0);
}

TEST(PooledProducts, AreNotForADeepLayerWhoseBoxesWouldBeHalfEmpty) {
  RandomGraph random(1);
  const Value image = same_conv(random, random.input({64, 256, 18, 18}), 256, 3);
  EXPECT_EQ(count_planned_windows(finished(random, pooled(image, {.window = 2, .pad = 0}))), 0);
}

/// Every configuration gives the bits of two layers. Tiles are short with all multiprocessors, and long with the fewest
/// that still join the layers.
void expect_same_bits_as_apart(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision) {
  DeviceInfo device = test_device().info();
  const Selector usual(device, {});
  const Graph apart = run_passes(graph, usual, {.precision = precision, .disabled = {"join-products"}});
  const std::vector<Tensor> expected = Executable(test_device(), usual, apart).run(inputs);
  const auto expect_same = [&](const Selector& selector) {
    const Graph joined = run_passes(graph, selector, {.precision = precision});
    ASSERT_EQ(count_windows(joined), 1);
    EXPECT_TRUE(Executable(test_device(), selector, joined, {.poison_memory = true}).run(inputs) == expected);
  };

  const Graph joined = run_passes(graph, usual, {.precision = precision});
  ASSERT_EQ(count_windows(joined), 1);
  for (const Region& region : regions_of(joined)) {
    if (!windows_after_product(joined, region)) continue;
    for (const std::string& name : usual.configuration_names(joined, region)) {
      SCOPED_TRACE(name);
      expect_same({device, {.preferred = name}});
    }
  }
  device.compute_units = 4;
  while (count_windows(run_passes(graph, Selector(device, {}), {.precision = precision})) == 0) ++device.compute_units;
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

template <class Layer>
class OnHopper : public testing::TestWithParam<Layer> {
 protected:
  void SetUp() override {
    if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  }
};

class PooledProductsOnDevice : public OnHopper<PooledLayer> {};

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
  const auto& [name, pool, height, width, channels, taps] = GetParam();
  RandomGraph random(3);
  const ByteFormat format{pool.pad == 1 ? DataType::I8 : DataType::U8};
  const Value sums = quantized_conv(random, requantized(random.input({2, 32, height, width}, 2)), channels, taps);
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
  ASSERT_EQ(count_windows(graph), 1);
  Executable executable(test_device(), selector, graph);
  EXPECT_NO_THROW(executable.run(random.inputs()));
  EXPECT_THROW(executable.run(std::vector{random.tensor({1, 24, 28, 24}, 6e4)}), HalfOverflow);
}

struct Filter {
  int64_t stride = 1;
  Shape pads{1, 1};
  Shape pads_after{1, 1};
  int64_t taps = 3;
  int64_t dilation = 1;
  int64_t multiplier = 1;
};

Value filtered(RandomGraph& random, Value x, const Filter& filter = {}) {
  const Conv parameters{.strides = {filter.stride, filter.stride},
                        .dilations = {filter.dilation, filter.dilation},
                        .pads = filter.pads,
                        .groups = x.extent(1)};
  return biased_conv(random, x, {x.extent(1) * filter.multiplier, 1, filter.taps, filter.taps}, parameters,
                     filter.pads_after);
}

Value expanded(RandomGraph& random, const Shape& input, int64_t channels, int64_t taps = 1) {
  return minimum(maximum(same_conv(random, random.input(input), channels, taps), -0.5), 6);
}

TEST(FilteredProducts, AreForHopper) {
  for (const int capability : {86, 90}) {
    RandomGraph random(1);
    const Graph graph = finished(random, filtered(random, expanded(random, {1, 24, 56, 56}, 144)));
    EXPECT_EQ(count_planned_windows(graph, capability), capability == 90 ? 1 : 0);
  }
}

TEST(FilteredProducts, AreNotForOtherWindows) {
  for (const Filter& filter :
       {Filter{.stride = 3}, {.pads = {2, 1}}, {.taps = 5}, {.dilation = 2}, {.multiplier = 2}}) {
    RandomGraph random(1);
    EXPECT_EQ(count_planned_windows(finished(random, filtered(random, expanded(random, {1, 24, 56, 56}, 144), filter))),
              0);
  }
}

TEST(FilteredProducts, AreNotForAnImageThatIsAddedToItsFilter) {
  RandomGraph random(1);
  const Value image = expanded(random, {1, 24, 56, 56}, 144);
  EXPECT_EQ(count_planned_windows(finished(random, filtered(random, image) + image)), 0);
}

struct FilteredLayer {
  std::string name;
  Filter filter;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t taps = 1;
};

void PrintTo(const FilteredLayer& layer, std::ostream* out) { *out << layer.name; }

class FilteredProductsOnDevice : public OnHopper<FilteredLayer> {};

// The bias would show in the padding.
TEST_P(FilteredProductsOnDevice, ChangeNoBit) {
  const auto& [name, filter, height, width, channels, taps] = GetParam();
  RandomGraph random(5);
  const Value result = filtered(random, expanded(random, {2, 24, height, width}, channels, taps), filter);
  expect_same_bits_as_apart(finished(random, maximum(result, 0)), random.inputs(), Precision::F16);
}

TEST_P(FilteredProductsOnDevice, ChangeNoBitAmongMoreOperands) {
  const auto& [name, filter, height, width, channels, taps] = GetParam();
  RandomGraph random(6);
  const Value image = expanded(random, {1, 16, height, width}, channels, taps) + random.constant({height, width});
  const Value sums = filtered(random, image, filter);
  const Value other = random.input({1, channels, sums.extent(2), sums.extent(3)});
  const Value result = maximum(sums, random.constant({channels, 1, 1})) + other;
  expect_same_bits_as_apart(finished(random, result), random.inputs(), Precision::F16);
}

INSTANTIATE_TEST_SUITE_P(Windows, FilteredProductsOnDevice,
                         testing::Values(FilteredLayer{"Padded", {}, 29, 45, 96},
                                         FilteredLayer{"Unpadded", {1, {0, 0}, {0, 0}}, 17, 26, 72},
                                         FilteredLayer{"Small", {}, 7, 7, 128},
                                         FilteredLayer{"Halving", {2}, 30, 47, 144},
                                         FilteredLayer{"HalvingWithPadsAfter", {2, {0, 0}}, 28, 40, 32, 3},
                                         FilteredLayer{"Lopsided", {2, {1, 0}, {3, 2}}, 15, 23, 40}),
                         testing::PrintToStringParamName());

TEST(FilteredProducts, ReportAnOverflowOfTheImageOrTheResult) {
  if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  for (const bool is_of_image : {true, false}) {
    RandomGraph random(7);
    const Value image = same_conv(random, random.input({1, 24, 14, 14}), 64, 1);
    const Value sums = conv(image, random.constant({64, 1, 3, 3}, 8), {.pads = {1, 1}, .groups = 64}, {1, 1});
    const Selector selector(test_device().info(), {});
    const Graph graph = run_passes(finished(random, is_of_image ? map(Function::Sigmoid, {sums}) : sums), selector,
                                   {.precision = Precision::F16});
    ASSERT_EQ(count_windows(graph), 1);
    Executable executable(test_device(), selector, graph);
    EXPECT_NO_THROW(executable.run(random.inputs()));
    EXPECT_THROW(executable.run(std::vector{random.tensor({1, 24, 14, 14}, is_of_image ? 6e4 : 8e3)}), HalfOverflow);
  }
}

}  // namespace
}  // namespace infer
