// Ways in which only Hopper runs a product's tiles.

#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_backend/runtime/steps.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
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

TEST_F(HopperTiles, RehearseWithoutAFaultFromIndicesThatAreNotYetWritten) {
  const Value x = random().input({40, 32});
  const Value indices = cast(less(mean(x, {1}, true), 0), DataType::I64) * 3;
  const Value rows = gather(random().constant({4, 64}), {40, 64}, {std::nullopt, Index::variable(1, 64)}, {indices});
  const ProductPlan plan = plans_of(random().finish({dense(random(), x, 64) + rows}), {test_device().info(), {}}).at(0);
  EXPECT_FALSE(plan.epilogue.accesses.empty());
  EXPECT_TRUE(cut_tiles(plan, {}).rehearsal);
}

}  // namespace
}  // namespace infer
