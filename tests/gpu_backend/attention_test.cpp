#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_backend/runtime/steps.hpp"
#include "graph/analysis/evaluator.hpp"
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
                                         EncoderSizes{2, 2, 263, 8, true}, EncoderSizes{1, 1, 70, 104, true}));

}  // namespace
}  // namespace infer
