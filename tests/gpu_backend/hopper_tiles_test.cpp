// Ways in which only Hopper runs a product's tiles.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "gpu_backend/runtime/steps.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

class HopperTiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  }

  /// Checks the results too.
  std::vector<ProductPlan> plans_of(const Graph& graph, const Selector& selector) {
    const Graph ready = run_passes(graph, selector, {.precision = Precision::F16});
    expect_close(Executable(test_device(), selector, ready, {.poison_memory = true}).run(random_.inputs()),
                 evaluate(graph, random_.inputs()), Precision::F16);
    std::vector<ProductPlan> plans;
    for (const Step& step : generate_steps(ready, selector).each_inference) {
      if (step.region.products.empty()) continue;
      const auto* plan = std::get_if<std::shared_ptr<const ProductPlan>>(&std::get<TileLayer>(step.kernel).plan);
      if (plan != nullptr) plans.push_back(**plan);
    }
    return plans;
  }

  RandomGraph& random() { return random_; }

 private:
  RandomGraph random_{1};
};

TEST_F(HopperTiles, OfFewRowsGiveEachHalfOfTheWorkersHalfTheColumns) {
  // A norm that is also a shortcut, so that tiles keep moments and read them.
  const Value norm = standardized_rows(dense(random(), random().input({70, 32}), 256), {1});
  const Value hidden = maximum(dense(random(), norm, 256), 0);
  const Graph graph = random().finish({dense(random(), dense(random(), hidden, 256) + norm, 250)});
  for (const char* name : {"wgmma 64x128", "wgmma 64x256"}) {
    const std::vector<ProductPlan> plans = plans_of(graph, {test_device().info(), {.preferred = name}});
    EXPECT_EQ(std::ranges::count_if(plans, [](const ProductPlan& plan) { return plan.tiling.splits_columns; }), 4);
    EXPECT_TRUE(plans.at(1).epilogue.kept);
  }
}

TEST_F(HopperTiles, MayHaveAnyMultipleOfSixteenColumns) {
  // A convolution with a shortcut, a norm whose moments are kept, and twins.
  const Value image = random().input({1, 16, 9, 8});
  const Value shortcut = maximum(same_conv(random(), image, 240, 1), 0);
  const Value pixels = transposed(reshape(same_conv(random(), image, 240, 3) + shortcut, {240, 72}));
  const Value norm = standardized_rows(dense(random(), pixels, 240), {1});
  const Value gate = maximum(dense(random(), norm, 240), 0);
  const Graph graph = random().finish({dense(random(), gate * dense(random(), norm, 240), 3)});
  for (const auto& [name, width] : {std::pair("wgmma 128x80", 80), {"wgmma 64x48", 48}}) {
    const std::vector<ProductPlan> plans = plans_of(graph, {test_device().info(), {.preferred = name}});
    ASSERT_EQ(plans.size(), 5);
    for (const ProductPlan& plan : std::span(plans).first(4)) EXPECT_EQ(plan.tiling.width, width);
    EXPECT_TRUE(plans[0].epilogue.other || plans[1].epilogue.other);
    EXPECT_TRUE(plans[3].epilogue.kept);
  }
}

TEST_F(HopperTiles, OfAnOddWidthTakeGroupsStridesAndAnyResult) {
  for (int seed = 0; seed < ceil_div(random_graph_count(), 50); ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph own(seed);
    const auto width = own.one_of<int64_t>({48, 80, 112, 144});
    const int64_t groups = own.between(1, 2);
    const Value image = own.input({own.between(1, 2), 32 * groups, own.between(3, 9), own.between(3, 12)});
    Value result = same_conv(own, image, groups * width * 2, own.one_of<int64_t>({1, 3}), own.between(1, 2), groups);
    if (own.between(0, 1) == 0) result = result * own.input(result.shape());
    if (own.between(0, 1) == 0) result = concat({own.input(result.shape()), result}, 1);
    if (own.between(0, 2) != 0) result = same_conv(own, maximum(result, 0), 3, 1);
    const Graph graph = own.finish({result});
    const RunOptions options{.precision = own.one_of<Precision>({Precision::F16, Precision::F16, Precision::TF32}),
                             .kernels = {.preferred = fmt::format("wgmma {}x{}", own.one_of<int>({64, 128}), width)}};
    expect_close(run_on_device(graph, own.inputs(), options), evaluate(graph, own.inputs()), options.precision);
  }
}

class RotatingTiles : public HopperTiles, public testing::WithParamInterface<std::tuple<int64_t, std::string, bool>> {};

TEST_P(RotatingTiles, TurnTheirHeadsWithFactorsThatTheyFetchAhead) {
  const auto& [features, tile, has_fixed_tables] = GetParam();
  const Value x = standardized_rows(dense(random(), random().input({2, 75, 8}), 64), {2});
  const auto table = [&, features = features, has_fixed_tables = has_fixed_tables] {
    return has_fixed_tables ? random().constant({75, features}) : random().input({2, 1, 75, features}) * 0.9;
  };
  const Value cosines = table();
  const Value heads = rotated_heads(random(), x, 256 / features, cosines, table());
  DeviceInfo small = test_device().info();
  small.compute_units = 4;
  const ProductPlan plan =
      plans_of(random().finish({dense(random(), heads, 3)}), {small, {.preferred = "wgmma " + tile}}).at(1);
  EXPECT_EQ(plan.epilogue.partner_distance, features / 2);
  EXPECT_EQ(plan.tiling.name(plan.product.typical_sizes()), tile);
  EXPECT_EQ(plan.epilogue.accesses.size(), has_fixed_tables ? 0 : 2);
}

INSTANTIATE_TEST_SUITE_P(Heads, RotatingTiles,
                         testing::Values(std::tuple(128, "128x256", true), std::tuple(128, "64x256", false),
                                         std::tuple(64, "128x192", false), std::tuple(16, "64x128", true)));

TEST_F(HopperTiles, RehearseWithoutAFaultFromIndicesThatAreNotYetWritten) {
  const Value x = random().input({40, 32});
  const Value indices = cast(less(mean(x, {1}, true), 0), DataType::I64) * 3;
  const Value rows = gather(random().constant({4, 64}), {40, 64}, {std::nullopt, Index::variable(1, 64)}, {indices});
  const ProductPlan plan = plans_of(random().finish({dense(random(), x, 64) + rows}), {test_device().info(), {}}).at(0);
  EXPECT_FALSE(plan.epilogue.accesses.empty());
  EXPECT_TRUE(cut_tiles(plan, {}).rehearsal);
}

TEST_F(HopperTiles, ReadAStridedShortcutWhereItLies) {
  DeviceInfo device = test_device().info();
  device.compute_units = 2;
  Value x = maximum(same_conv(random(), random().input({3, 24, 27, 33}), 104, 1), 0);
  // The first one's second part ends within a chunk.
  for (const auto& [inner, outer] : {std::pair(128, 192), {64, 384}}) {
    const Value branch = maximum(same_conv(random(), x, inner, 1, 2), 0);
    x = maximum(same_conv(random(), branch, outer, 1) + same_conv(random(), x, outer, 1, 2), 0);
  }
  const std::vector<ProductPlan> plans = plans_of(random().finish({same_conv(random(), x, 8, 1)}), {device, {}});
  ASSERT_EQ(plans.size(), 6);
  EXPECT_TRUE(plans[2].product.second_source() && plans[4].product.second_source());
}

TEST_F(HopperTiles, SpanManyImagesOfALargeBatch) {
  DeviceInfo device = test_device().info();
  device.compute_units = 2;
  const Value x = maximum(same_conv(random(), random().input({144, 24, 13, 13}), 8, 3, 2), 0);
  const std::vector<ProductPlan> plans = plans_of(random().finish({same_conv(random(), x, 8, 1)}), {device, {}});
  EXPECT_GT(plans.at(0).tiling.box[kImage], kMostImages);
}

}  // namespace
}  // namespace infer
