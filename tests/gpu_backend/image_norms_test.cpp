// Instance and group norms in one layer, which NVIDIA's GPUs have.

#include <gmock/gmock.h>

#include <algorithm>

#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/builder/adoption.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

Value rows_of(Value image, int64_t groups) {
  return reshape(image, {image.extent(0), groups, image.size() / image.extent(0) / groups});
}

Value in_groups(Value image, int64_t groups) {
  return reshape(standardized_rows(rows_of(image, groups), {2}), image.shape());
}

Value pointwise(RandomGraph& random, Value image, int64_t channels) {
  return conv(image, random.weights({channels, image.extent(1), 1, 1}, image.extent(1)), {});
}

int64_t norm_layers(const Graph& graph, const Selector& selector = {nvidia(90), {}},
                    Precision precision = Precision::F16) {
  return std::ranges::count(run_passes(graph, selector, {.precision = precision}).nodes, kNormTilesName, &Node::kernel);
}

TEST(ImageNorms, AreOneLayerHoweverTheirRowsAreWritten) {
  RandomGraph random(1);
  const Value x = pointwise(random, random.input({2, 8, 20, 30}), 40);
  const Value by_axes = reshape(standardized_rows(reshape(x, {2, 2, 20, 20, 30}), {2, 3, 4}), x.shape());
  const Graph graph =
      random.finish({in_groups(x, 4), by_axes, standardized_rows(x, {2, 3}), standardized_rows(x, {1, 2, 3})});
  for (const int capability : {75, 86, 90}) EXPECT_EQ(norm_layers(graph, {nvidia(capability), {}}), 4);
  EXPECT_EQ(norm_layers(graph, {nvidia(90), {}}, Precision::F32), 0);
}

TEST(ImageNorms, AreOneLayerBetweenConcatenationsOfSignals) {
  RandomGraph random(1);
  const auto filtered = [&](Value signal) { return conv(signal, random.weights({16, signal.extent(1), 1}, 16), {}); };
  const Value skip = filtered(random.input({1, 8, 300}));
  // Only one of the concatenations can hold the shared part in place.
  const Value first = concat({skip, filtered(skip)}, 1);
  const Value second = concat({skip, filtered(first)}, 1);
  const Value norms = concat({in_groups(first, 2), in_groups(second, 4), standardized_rows(second, {2})}, 1);
  EXPECT_EQ(norm_layers(random.finish({filtered(norms), filtered(second)})), 3);
}

TEST(ImageNorms, AreNoNormsOfTokensOrOfOddChannels) {
  RandomGraph random(1);
  const Value tokens = reshape(standardized_rows(random.input({2, 16, 128}), {2}), {2, 16, 2, 64});
  EXPECT_EQ(norm_layers(random.finish({tokens, in_groups(random.input({2, 12, 9, 9}), 3)})), 0);
}

TEST(ImageNorms, KeepTheirLayersIfAStatisticIsNeededElsewhere) {
  RandomGraph random(1);
  const Value x = random.input({2, 16, 9, 9});
  EXPECT_EQ(norm_layers(random.finish({in_groups(x, 2), mean(rows_of(x, 2), {2}, true)})), 0);
}

TEST(ImageNorms, KeepTheirLayersIfNoTeamCanHoldAGroup) {
  RandomGraph random(1);
  const Graph graph = random.finish({in_groups(random.input({1, 16, 100, 100}), 2)});
  DeviceInfo small = nvidia(90);
  small.compute_units = 2;
  EXPECT_EQ(norm_layers(graph), 1);
  EXPECT_EQ(norm_layers(graph, {small, {}}), 0);
}

TEST(ImageNorms, KeepTheirLayersIfALargeImageWouldBeReadInSlivers) {
  const auto layers = [](const Shape& image, int64_t channels, int capability) {
    RandomGraph random(1);
    const Value x = pointwise(random, random.input(image), channels);
    return norm_layers(random.finish({in_groups(x, 32)}), {nvidia(capability), {}});
  };
  EXPECT_EQ(layers({4, 1, 128, 128}, 256, 90), 1);
  EXPECT_EQ(layers({1, 1, 512, 512}, 256, 90), 0);
  // The workers of other cards hold half as much.
  EXPECT_EQ(layers({1, 1, 512, 512}, 32, 90), 1);
  EXPECT_EQ(layers({1, 1, 512, 512}, 32, 86), 0);
}

TEST(ImageNorms, GiveWayAloneWhereTeamsDoNotRunTogether) {
  RandomGraph random(1);
  Selector selector(nvidia(90), {});
  ASSERT_TRUE(selector.avoid(KernelFailure(kNormTilesName, "timed out")));
  EXPECT_EQ(norm_layers(random.finish({in_groups(random.input({1, 16, 9, 9}), 2)}), selector), 0);
  EXPECT_EQ(selector.device().cuda_capability, 90);
}

/// It has few results, and a depth that can only be summed in three parts.
Value deep_conv(RandomGraph& random) {
  return conv(random.input({1, 192, 12, 12}), random.weights({64, 192, 5, 5}, 4800), {});
}

TEST(ImageNorms, AddUpThePartsOfAConvolution) {
  RandomGraph random(1);
  const Graph graph = run_passes(random.finish({standardized_rows(deep_conv(random), {2, 3})}),
                                 Selector(nvidia(90), {}), {.precision = Precision::F16});
  const Region last = regions_of(graph).back();
  EXPECT_EQ(graph[last.root].kernel, kNormTilesName);
  EXPECT_EQ(last.reductions.size(), 3);
}

class ImageNormsOnDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  }

  static void expect_right(RandomGraph& random, const std::vector<Value>& norms) {
    const Graph graph = random.finish(norms);
    const DeviceRun run = profiled_run(graph, random.inputs(), {.precision = Precision::F16});
    EXPECT_EQ(std::ranges::count(run.kernels, kNormTilesName), std::ssize(norms));
    expect_close(run.outputs, evaluate(graph, random.inputs()), Precision::F16);
  }
};

TEST_F(ImageNormsOnDevice, AreRightForGroupsAndImagesOfAnySize) {
  RandomGraph random(2);
  std::vector<Value> norms;
  for (const auto& [channels, groups] : {std::pair(8, 8), {24, 8}, {80, 8}, {48, 3}, {264, 1}, {320, 160}}) {
    const Value image = random.input({random.between(1, 3), 8, random.between(8, 70), random.between(8, 30)});
    // Pieces that differ show a wrong weight in their merging.
    const Value slope = cast(iota(random.builder(), image.shape(), coordinates_of(image.shape())[2]), DataType::F32);
    const Value x = pointwise(random, image + slope * 0.05, channels);
    norms.push_back(maximum(in_groups(x, groups) * random.constant({channels, 1, 1}) + x, 0));
  }
  expect_right(random, norms);
}

TEST_F(ImageNormsOnDevice, LoseNothingOfAnInputFarFromZero) {
  RandomGraph random(3);
  expect_right(random, {in_groups(random.input({2, 40, 61, 67}) + 500, 4)});
}

TEST_F(ImageNormsOnDevice, AreRightAfterAConvolutionInParts) {
  RandomGraph random(6);
  expect_right(random, {standardized_rows(deep_conv(random), {2, 3}), in_groups(deep_conv(random), 4)});
}

TEST_F(ImageNormsOnDevice, FollowAModelWhoseCentreIsNoMean) {
  RandomGraph random(4);
  const Value x = random.input({1, 16, 20, 20}) + 3;
  const Value centred = rows_of(x, 2) - reduce(Function::Add, rows_of(x, 2), {2}, true) / 4000;
  expect_right(random, {reshape(centred / sqrt(mean(centred * centred, {2}, true)), x.shape())});
}

TEST(ImageNorms, OnePlanServesOpenSizes) {
  const std::vector<std::vector<int64_t>> sizes{{2, 40, 50}, {3, 33, 63}, {2, 63, 37}};
  RandomGraph random(5);
  Symbols imported;
  Symbols symbols(Symbols::Purpose::Plan, sizes[0]);
  const Value image =
      random.builder().input("x", DataType::F32, {imported.add(2), 8, imported.add(40), imported.add(50)});
  const Value result = pointwise(random, in_groups(pointwise(random, image, 48), 4), 8);
  const Graph graph = adopted(random.finish({result}), symbols);
  EXPECT_EQ(norm_layers(graph), 1);

  const Selector selector(test_device().info(), {});
  const auto plan = make_plan(run_passes(graph, selector, {.precision = Precision::F16}), selector);
  symbols.freeze();
  const Executable executable(test_device(), plan, {}, {}, sizes[0]);
  for (const std::vector<int64_t>& values : sizes) {
    ASSERT_TRUE(all_hold(symbols.guards(), values));
    const std::vector inputs{random.tensor({values[0], 8, values[1], values[2]})};
    expect_close(executable.at(values).run(inputs), evaluate(graph_at(graph, values), inputs), Precision::F16);
  }
}

}  // namespace
}  // namespace infer
