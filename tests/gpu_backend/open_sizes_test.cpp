// One plan serves a whole size class, with the functions that suit each size.

#include <gtest/gtest.h>

#include <set>

#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/builder/adoption.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

class OpenSizes : public testing::Test {
 protected:
  /// With an open batch and an open length, both from 17 to 128.
  Value tokens() { return random_.builder().input("x", DataType::F32, {imported_.add(20), imported_.add(40), 8}); }
  Value dense(Value x, int64_t columns) { return matmul(x, random_.weights({x.extent(2), columns}, x.extent(2))); }

  /// Checks the result at each batch and length, and gives the most functions that a layer of that family ran.
  size_t functions_run(Value result, const std::vector<std::vector<int64_t>>& sizes, std::string_view family,
                       Precision precision = Precision::F16) {
    const Graph graph = adopted(random_.finish({result}), symbols_);
    const Selector selector(test_device().info(), {});
    const auto plan = make_plan(run_passes(graph, selector, {.precision = precision}), selector);
    symbols_.freeze();
    const Executable executable(test_device(), plan, {}, {}, sizes[0]);
    for (const std::vector<int64_t>& values : sizes) {
      const std::vector inputs{random_.tensor({values[0], values[1], 8})};
      expect_close(executable.at(values).run(inputs), run_on_device(graph_at(graph, values), inputs), precision);
    }
    size_t most = 0;
    for (const Step& step : plan->steps.each_inference) {
      const auto* layer = std::get_if<TileLayer>(&step.kernel);
      if (layer == nullptr || step.configuration.find(family) == std::string::npos) continue;
      std::set<std::optional<size_t>> alternatives;
      for (const std::vector<int64_t>& values : sizes) alternatives.insert(layer->cut(values).alternative);
      most = std::max(most, alternatives.size());
    }
    return most;
  }

  static int capability() { return test_device().info().cuda_capability; }

 private:
  Symbols imported_;
  Symbols symbols_{Symbols::Purpose::Plan, {20, 40}};
  RandomGraph random_{5};
};

TEST_F(OpenSizes, AttentionTakesTheBlockThatSuitsEachLength) {
  const Value x = tokens();
  const Value scores = matmul(dense(x, 24), transpose(dense(x, 24), {0, 2, 1}));
  const Value result = dense(matmul(softmax(scores, {2}), dense(x, 24)), 24);
  EXPECT_EQ(functions_run(result, {{17, 17}, {17, 33}, {18, 70}, {17, 127}}, "attention"), capability() == 90   ? 4
                                                                                           : capability() >= 75 ? 2
                                                                                                                : 0);
}

TEST_F(OpenSizes, AttentionPairsTheShortTextsOfManyHeads) {
  const Value x = tokens();
  const auto heads = [&] { return transpose(reshape(dense(x, 64), {x.extent(0), x.extent(1), 4, 16}), {0, 2, 1, 3}); };
  const Value mixed = matmul(softmax(matmul(heads(), transpose(heads(), {0, 1, 3, 2})), {3}), heads());
  const Value result = dense(reshape(transpose(mixed, {0, 2, 1, 3}), {x.extent(0), x.extent(1), 64}), 24);
  EXPECT_EQ(functions_run(result, {{17, 17}, {18, 33}, {19, 64}, {17, 65}}, "attention") > 1, capability() >= 75);
}

TEST_F(OpenSizes, ProductsTakeTheWidthThatSuitsTheirRows) {
  const Value result = dense(dense(dense(dense(tokens(), 384), 1024), 200), 8);
  EXPECT_EQ(functions_run(result, {{17, 17}, {40, 55}, {128, 127}}, "wgmma") > 1, capability() == 90);
}

TEST_F(OpenSizes, FewRowsOfANormHaveAWarpEach) {
  const Value x = dense(tokens(), 128);
  const Value norm = x * (1 / sqrt(mean(x * x, {2}, true) + 1e-5));
  EXPECT_EQ(functions_run(norm, {{17, 17}, {61, 127}}, "rows"), capability() >= 75 ? 2 : 0);
}

TEST_F(OpenSizes, ProductsOfFloatsTakeSuchWidthsToo) {
  const Value result = dense(dense(dense(tokens(), 384), 1024), 8);
  EXPECT_EQ(functions_run(result, {{17, 17}, {128, 127}}, "wgmma", Precision::TF32) > 1, capability() == 90);
}

}  // namespace
}  // namespace infer
