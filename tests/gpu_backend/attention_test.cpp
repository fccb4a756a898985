#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/builder/adoption.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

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
                                         EncoderSizes{2, 2, 263, 8, true}));

TEST(OpenAttention, TakesTheBlockThatSuitsEachLength) {
  Symbols imported;
  RandomGraph random(5);
  const Value x = random.builder().input("x", DataType::F32, {2, imported.add(40), 8});
  const auto project = [&](Value from) { return matmul(from, random.weights({from.extent(2), 24}, from.extent(2))); };
  const Value scores = matmul(project(x), transpose(project(x), {0, 2, 1}));
  Symbols symbols(Symbols::Purpose::Plan, {40});
  const Graph graph = adopted(random.finish({project(matmul(softmax(scores, {2}), project(x)))}), symbols);
  const Selector selector(test_device().info(), {});
  const auto plan = make_plan(run_passes(graph, selector, {.precision = Precision::F16}), selector);
  symbols.freeze();

  const Executable executable(test_device(), plan, {}, {}, std::vector<int64_t>{40});
  std::set<std::optional<size_t>> alternatives;
  for (const int64_t length : {17, 32, 33, 70, 97, 128}) {
    const std::vector values{length};
    const std::vector inputs{random.tensor({2, length, 8})};
    expect_close(executable.at(values).run(inputs), evaluate(graph_at(graph, values), inputs), Precision::F16);
    for (const Step& step : plan->steps.each_inference) {
      if (is_attention(step.configuration))
        alternatives.insert(std::get<TileLayer>(step.kernel).cut(values).alternative);
    }
  }
  const int capability = test_device().info().cuda_capability;
  EXPECT_EQ(alternatives.size(), capability == 90 ? 4 : capability >= 75 ? 2 : 0);
}

}  // namespace
}  // namespace infer
