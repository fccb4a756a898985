// A convolution and the pointwise one after it in one tile, which only Hopper has.

#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/product_pairs.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

int64_t count_tails(const Graph& graph) {
  return std::ranges::count_if(regions_of(graph),
                               [&](const Region& region) { return has_tail_product(graph, region); });
}

/// Small graphs have more tiles than such a card has multiprocessors.
Selector with_one_multiprocessor(DeviceInfo device) {
  device.compute_units = 1;
  return {device, {}};
}

void expect_same_bits_as_apart(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision,
                               int64_t tails) {
  const Selector selector = with_one_multiprocessor(test_device().info());
  const Graph joined = run_passes(graph, selector, {.precision = precision});
  const Graph apart = run_passes(graph, selector, {.precision = precision, .disabled = {"join-products"}});
  EXPECT_EQ(count_tails(joined), tails);
  EXPECT_TRUE(Executable(test_device(), selector, joined, {.poison_memory = true}).run(inputs) ==
              Executable(test_device(), selector, apart).run(inputs));
}

TEST(Tails, AreForLayersOfMoreThanAWaveOnHopper) {
  for (const auto& [capability, scale, tails] : {std::tuple(90, 29, 2), {90, 4, 0}, {86, 29, 0}}) {
    RandomGraph random(1);
    const Selector selector(nvidia(capability), {});
    EXPECT_EQ(count_tails(run_passes(tile_network("Tails", random, scale), selector, {.precision = Precision::F16})),
              tails);
  }
}

TEST(Tails, AreNotForAResultThatIsNeededAgainOrThatDiffersByPixel) {
  for (const bool is_shortcut : {false, true}) {
    RandomGraph random(1);
    const Value sums = conv(random.input({1, 64, 30, 30}), random.weights({64, 64, 3, 3}, 576), {});
    const Value first = maximum(is_shortcut ? sums : sums + random.constant({28, 28}), 0);
    const Value second = conv(first, random.weights({64, 64, 1, 1}, 64), {});
    const Graph graph =
        random.finish({conv(is_shortcut ? second + first : second, random.weights({8, 64, 3, 3}, 576), {})});
    EXPECT_EQ(count_tails(run_passes(graph, with_one_multiprocessor(nvidia(90)), {.precision = Precision::F16})), 0);
  }
}

TEST(Tails, TakeNothingButMapsAfterThem) {
  for (const bool is_global : {false, true}) {
    RandomGraph random(1);
    const Value first = maximum(same_conv(random, random.input({1, 64, 32, 32}), 64, 3), 0);
    const Value second = maximum(same_conv(random, first, 64, 1), 0);
    const Value pooled = is_global
                             ? mean(second, {2, 3}, true)
                             : reduce(Function::Add, windows(second, {{2, 16, 2}, {2, 16, 2}}, 0.0), {4, 5}, false);
    const Graph graph = run_passes(random.finish({same_conv(random, pooled, 8, 1)}),
                                   with_one_multiprocessor(nvidia(90)), {.precision = Precision::F16});
    EXPECT_EQ(count_tails(graph), 1);
    for (const Region& region : regions_of(graph)) EXPECT_TRUE(region.products.empty() || region.reductions.empty());
  }
}

class TailsOnDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  }
};

TEST_F(TailsOnDevice, OfHalvesChangeNoBit) {
  RandomGraph random(2);
  const Graph graph = tile_network("Tails", random, 2);
  expect_same_bits_as_apart(graph, random.inputs(), Precision::F16, 2);
}

TEST_F(TailsOnDevice, OfBytesChangeNoBit) {
  RandomGraph random(3);
  const Graph graph = quantized_network(random, 2, 61);
  expect_same_bits_as_apart(graph, random.inputs(), Precision::Int8, 1);
}

TEST_F(TailsOnDevice, ReportAnOverflowBetweenTheirProducts) {
  RandomGraph random(4);
  const Value first = conv(random.input({1, 24, 20, 20}), random.weights({64, 24, 3, 3}, 216), {});
  // The sigmoid leaves no trace of an infinity.
  const Value second = map(Function::Sigmoid, {conv(first, random.weights({64, 64, 1, 1}, 64), {})});
  const Selector selector = with_one_multiprocessor(test_device().info());
  const Graph graph = run_passes(random.finish({conv(second, random.weights({8, 64, 3, 3}, 576), {})}), selector,
                                 {.precision = Precision::F16});
  ASSERT_EQ(count_tails(graph), 1);
  Executable executable(test_device(), selector, graph);
  EXPECT_NO_THROW(executable.run(random.inputs()));
  EXPECT_THROW(executable.run(std::vector{random.tensor({1, 24, 20, 20}, 6e4)}), HalfOverflow);
}

}  // namespace
}  // namespace infer
