// One plan serves a whole size class, with the functions that suit each size.

#include <gtest/gtest.h>

#include <optional>
#include <set>

#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/builder/adoption.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

class OpenSizes : public testing::Test {
 protected:
  /// With an open batch and an open length, in the classes of those given.
  Value tokens(int64_t batch = 20, int64_t length = 40) {
    symbols_.emplace(Symbols::Purpose::Plan, std::vector{batch, length});
    return random_.builder().input("x", DataType::F32, {imported_.add(batch), imported_.add(length), 8});
  }
  Value dense(Value x, int64_t columns) { return matmul(x, random_.weights({x.extent(2), columns}, x.extent(2))); }
  Value block_between_norms(Value x) {
    const auto norm = [&](Value rows) {
      const Value centred = rows - mean(rows, {2}, true);
      return centred / sqrt(mean(centred * centred, {2}, true) + 1e-5) * random_.constant({384}) +
             random_.constant({384});
    };
    const Value first = norm(dense(x, 384));
    return dense(norm(dense(maximum(dense(first, 64), 0), 384) + first), 8);
  }

  /// Checks the result at each batch and length, and gives the most functions that a layer of that family ran.
  size_t functions_run(Value result, const std::vector<std::vector<int64_t>>& sizes, std::string_view family,
                       Precision precision = Precision::F16) {
    const auto [graph, plan] = planned(result, test_device().info(), precision);
    const Executable executable(test_device(), plan, {}, {}, sizes[0]);
    for (const std::vector<int64_t>& values : sizes) {
      const std::vector inputs{random_.tensor({values[0], values[1], 8})};
      const std::vector<Tensor> expected =
          run_on_device(graph_at(graph, values), inputs, {.disabled_passes = {"skip-unread"}});
      expect_close(executable.at(values).run(inputs), expected, precision);
    }
    size_t most = 0;
    for (const Step& step : plan->steps.each_inference) {
      const auto* layer = std::get_if<TileLayer>(&step.kernel);
      if (layer == nullptr || step.configuration.find(family) == std::string::npos) continue;
      std::set<std::pair<const TileLayer*, std::optional<size_t>>> functions;
      for (const std::vector<int64_t>& values : sizes)
        functions.emplace(&layer->serving(values), layer->cut(values).alternative);
      most = std::max(most, functions.size());
    }
    return most;
  }

  /// The kind of tile that Hopper's last product takes at each batch and length.
  std::vector<std::string> kinds_on_hopper(Value result, const std::vector<std::vector<int64_t>>& sizes) {
    const auto [graph, plan] = planned(result, nvidia(90), Precision::F16);
    std::vector<std::string> kinds;
    for (const std::vector<int64_t>& values : sizes) {
      EXPECT_TRUE(all_hold(symbols_.value().guards(), values));
      kinds.push_back(std::get<TileLayer>(plan->steps.each_inference.back().kernel).serving(values).kind->name);
    }
    return kinds;
  }

  std::ptrdiff_t norms_on_hopper(Value result) {
    const auto [graph, plan] = planned(result, nvidia(90), Precision::F16);
    return std::ranges::count(plan->steps.each_inference, "tiles rows", &Step::configuration);
  }

  static int capability() { return test_device().info().cuda_capability; }

  RandomGraph random_{5};

 private:
  std::pair<Graph, std::shared_ptr<const Plan>> planned(Value result, const DeviceInfo& device, Precision precision) {
    const Graph graph = adopted(random_.finish({result}), symbols_.value());
    const Selector selector(device, {});
    const auto plan = make_plan(run_passes(graph, selector, {.precision = precision}), selector);
    symbols_.value().freeze();
    return {graph, plan};
  }

  Symbols imported_;
  std::optional<Symbols> symbols_;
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

TEST_F(OpenSizes, AttentionMasksFullBlocksAndTheLastAlike) {
  const Value x = tokens(2, 200);
  const Value scores =
      matmul(dense(x, 24), transpose(dense(x, 24), {0, 2, 1})) + transpose(mean(x, {2}, true), {0, 2, 1});
  const Value result = dense(matmul(softmax(scores, {2}), dense(x, 24)), 24);
  EXPECT_EQ(functions_run(result, {{2, 129}, {3, 256}, {2, 383}}, "attention") > 0, capability() >= 75);
}

TEST_F(OpenSizes, OnlyTheLastTokenAttends) {
  const Value x = tokens();
  const Value scores = matmul(dense(x, 24), transpose(dense(x, 24), {0, 2, 1}));
  const Value all = dense(matmul(softmax(scores, {2}), dense(x, 24)), 8) + x;
  EXPECT_EQ(functions_run(slice(all, 1, x.extent(1) - 1, 1), {{17, 17}, {18, 127}}, "queries"),
            capability() >= 75 ? 1 : 0);
}

TEST_F(OpenSizes, ProductsTakeTheWidthThatSuitsTheirRows) {
  const Value result = dense(dense(dense(dense(tokens(), 384), 1024), 200), 8);
  EXPECT_EQ(functions_run(result, {{17, 17}, {40, 55}, {128, 127}}, "wgmma") > 1, capability() == 90);
}

TEST_F(OpenSizes, ProductsThatGateEachOtherDoSoToo) {
  const Value x = dense(tokens(), 512);
  const Value result = dense(maximum(dense(x, 128), 0) * dense(x, 128), 8);
  EXPECT_EQ(functions_run(result, {{17, 17}, {40, 55}, {128, 127}}, "wgmma") > 1, capability() == 90);
}

TEST_F(OpenSizes, AFilterSharesItsProductsTileAtEverySide) {
  const Value x = tokens();
  const Value image = reshape(transpose(x, {2, 0, 1}), {1, 8, x.extent(0), x.extent(1)});
  const Value filtered = same_conv(random_, same_conv(random_, image, 48, 1), 48, 3, 1, 48);
  const Value halved = same_conv(random_, same_conv(random_, filtered, 96, 1), 96, 3, 2, 96);
  EXPECT_EQ(functions_run(same_conv(random_, halved, 8, 1), {{17, 17}, {28, 62}, {43, 23}}, "strips") > 0,
            capability() >= 75 && capability() != 90);
}

TEST_F(OpenSizes, AFewRowsStreamTheSameWeights) {
  const Value x = dense(tokens(2, 3), 192);
  const Value result = dense(x + dense(maximum(dense(x, 1000), 0), 192), 8);
  const size_t functions = functions_run(result, {{2, 2}, {2, 3}, {4, 2}, {3, 3}}, "wgmma");
  EXPECT_EQ(functions, capability() == 90 ? 2 : 0);
}

TEST_F(OpenSizes, OnePlanStreamsWeightsForUpToEightRows) {
  EXPECT_EQ(kinds_on_hopper(dense(dense(tokens(2, 3), 192), 64), {{2, 2}, {4, 2}, {3, 3}, {16, 16}}),
            (std::vector<std::string>{"dots", "dots", "product", "product"}));
}

TEST_F(OpenSizes, FewRowsOfANormHaveAWarpEach) {
  const Value x = dense(tokens(), 128);
  const Value norm = x * (1 / sqrt(mean(x * x, {2}, true) + 1e-5));
  EXPECT_EQ(functions_run(norm, {{17, 17}, {61, 127}}, "rows"), capability() >= 75 ? 2 : 0);
}

TEST_F(OpenSizes, TilesOfAnyWidthKeepTheMomentsOfANorm) {
  const Value result = block_between_norms(tokens());
  EXPECT_EQ(functions_run(result, {{17, 17}, {23, 55}, {64, 127}}, "wgmma") > 1, capability() == 90);
}

TEST_F(OpenSizes, NormsThatAreAlsoShortcutsTakeNoLayerOnHopper) {
  EXPECT_EQ(norms_on_hopper(block_between_norms(tokens())), 0);
}

TEST_F(OpenSizes, ANormOfAFewRowsKeepsItsLayer) {
  EXPECT_EQ(functions_run(block_between_norms(tokens(2, 3)), {{2, 2}, {3, 3}}, "rows") > 0, capability() >= 75);
}

TEST_F(OpenSizes, ProductsOfFloatsTakeSuchWidthsToo) {
  const Value result = dense(dense(dense(tokens(), 384), 1024), 8);
  EXPECT_EQ(functions_run(result, {{17, 17}, {128, 127}}, "wgmma", Precision::TF32) > 1, capability() == 90);
}

}  // namespace
}  // namespace infer
