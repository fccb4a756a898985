#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_backend/runtime/steps.hpp"
#include "gpu_backend/tiles/attention/attention_plan.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

bool is_attention(const std::string& kernel) { return kernel.find("attention") != std::string::npos; }

class EncoderLayer : public testing::TestWithParam<EncoderSizes> {};

TEST_P(EncoderLayer, AgreesWithTheHostInHalves) {
  RandomGraph random(5);
  const Graph graph = encoder_layer(random, GetParam());
  const DeviceRun run = profiled_run(graph, random.inputs(), {.precision = Precision::F16});
  expect_close(run.outputs, evaluate(graph, random.inputs()), Precision::F16);
  EXPECT_EQ(std::ranges::count_if(run.kernels, is_attention), test_device().info().cuda_capability >= 75 ? 1 : 0);
}

TEST_P(EncoderLayer, HasOneKernelForAttentionOnHopper) {
  RandomGraph random(5);
  const Selector hopper(
      {.kind = DeviceInfo::Kind::Gpu, .compute_units = 132, .largest_work_group = 1024, .cuda_capability = 90}, {});
  const Graph graph = run_passes(encoder_layer(random, GetParam()), hopper, {.precision = Precision::F16});
  const Steps steps = generate_steps(graph, hopper);
  EXPECT_EQ(std::ranges::count_if(steps.each_inference, is_attention, &Step::configuration), 1);
}

INSTANTIATE_TEST_SUITE_P(OddSizes, EncoderLayer,
                         testing::Values(EncoderSizes{3, 2, 21, 24, true}, EncoderSizes{1, 1, 141, 64, false},
                                         EncoderSizes{2, 2, 263, 8, true}, EncoderSizes{1, 1, 70, 104, true},
                                         EncoderSizes{2, 2, 256, 32, true}, EncoderSizes{3, 1, 197, 64, true}));

TEST(Softmax, TakesAFewHundredShortKeysAtOnceOnHopper) {
  for (const auto& [keys, features, block] : {std::tuple(197, 64, 208), {256, 32, 256}, {257, 64, 96}, {197, 80, 64}}) {
    RandomGraph random(5);
    const Selector hopper(nvidia(90), {});
    const Graph graph =
        run_passes(encoder_layer(random, {2, 2, keys, features, true}), hopper, {.precision = Precision::F16});
    const std::vector<Step> steps = generate_steps(graph, hopper).each_inference;
    const auto& layer = std::get<TileLayer>(std::ranges::find_if(steps, is_attention, &Step::configuration)->kernel);
    EXPECT_EQ(std::get<std::shared_ptr<const AttentionPlan>>(layer.plan)->key_block, block) << keys;
  }
}

// Exporters scale the keys after they have repeated them for each head. A factor for each head makes them differ.
TEST(Softmax, HeadsOfOneQueryShareTheirKeysThroughMaps) {
  if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  for (const int64_t factors : {1, 4}) {
    RandomGraph random(3);
    const Shape shape{1, 4, 70, 16};
    const Coordinates at = coordinates_of(shape);
    const auto repeated = [&] { return view(random.input({1, 2, 70, 16}), shape, {{at[0], at[1] / 2, at[2], at[3]}}); };
    const Value keys = transpose(repeated(), {0, 1, 3, 2}) * random.input({factors, 1, 70});
    const Value mixed = matmul(softmax(matmul(random.input({1, 4, 1, 16}), keys), {3}), repeated());
    const Graph graph = random.finish({matmul(reshape(mixed, {1, 64}), random.weights({64, 8}, 64))});
    const std::string pairs = "tiles queries 2 in 1 parts";
    EXPECT_EQ(std::ranges::count(configuration_names(graph, Precision::F16), pairs), factors == 1 ? 1 : 0);
    const RunOptions options{.precision = Precision::F16,
                             .kernels = {.preferred = factors == 1 ? pairs : "tiles queries"}};
    expect_close(run_on_device(graph, random.inputs(), options), evaluate(graph, random.inputs()), Precision::F16);
  }
}

// Tiles guess that a block of keys has no logits far above the earlier ones. Here those rise or fall by so much for
// each 100 keys, from a start that is or is not too large for guessing. All the numbers are whole, and so exact in
// halves.
TEST(Softmax, HoldsHoweverItsLogitsGrow) {
  constexpr int64_t kKeys = 530;
  for (const auto& [start, step] : {std::pair(0, 3), {0, 9}, {0, 15}, {0, 200}, {0, -200}, {1500, 40}, {-1500, 300}}) {
    SCOPED_TRACE(fmt::format("from {} by {}", start, step));
    RandomGraph random(7);
    const auto whole = [&](const Shape& shape, const auto& first_feature) {
      return random.input(Tensor::generate(DataType::F32, shape, [&](int64_t place) {
        return static_cast<double>(place % 8 == 0 ? first_feature(place / 8) : random.between(-1, 1));
      }));
    };
    const Value queries = whole({1, 70, 8}, [](int64_t query) { return query % 40 < 3 ? 0 : 1; });
    const Value keys = whole({1, kKeys, 8}, [&](int64_t key) { return start + key / 100 * step; });
    const Value values = matmul(random.input({1, kKeys, 8}), random.weights({8, 8}, 8));
    const Value mixed = matmul(softmax(matmul(queries, transpose(keys, {0, 2, 1})), {2}), values);
    const Graph graph = random.finish({matmul(mixed, random.weights({8, 8}, 8))});
    const DeviceRun run = profiled_run(graph, random.inputs(), {.precision = Precision::F16});
    expect_close(run.outputs, evaluate(graph, random.inputs()), Precision::F16);
    EXPECT_EQ(std::ranges::count_if(run.kernels, is_attention), has_tensor_cores_for("") ? 1 : 0);
  }
}

}  // namespace
}  // namespace infer
