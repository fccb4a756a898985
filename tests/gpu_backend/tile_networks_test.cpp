#include "tile_networks.hpp"

#include <gtest/gtest.h>

#include "graph/analysis/evaluator.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

class SmallNetwork : public testing::TestWithParam<TileNetwork> {};

TEST_P(SmallNetwork, AgreesWithTheHost) {
  RandomGraph random(1);
  const Graph graph = GetParam().make(random, 1);
  expect_close(run_on_device(graph, random.inputs(), {.precision = Precision::F16}), evaluate(graph, random.inputs()),
               Precision::F16);
}

// Many tiles, where a missing wait would show. It is too large for the host, and for a CPU device.
TEST_P(SmallNetwork, AtScaleAgreesWithThePlainKernels) {
  if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  RandomGraph random(2);
  const Graph graph = GetParam().make(random, 29);
  const RunOptions plain{.kernels = {.portable = true, .preferred = "plain"},
                         .disabled_passes = {"split-phases", "sort-phases", "extend-epilogues", "merge-products",
                                             "merge-shortcuts", "split-statistics", "place-parts"}};
  expect_close(run_on_device(graph, random.inputs(), {.precision = Precision::F16}),
               run_on_device(graph, random.inputs(), plain), Precision::F16);
}

TEST(SeveralPrograms, TakeALaunchEach) {
  if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  RandomGraph random(3);
  const Graph graph = varied_layers(random, 24, 160);
  const Selector selector(test_device().info(), {});
  const Executable executable(test_device(), selector, run_passes(graph, selector, {.precision = Precision::F16}));
  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  for (int run = 0; run < 2; ++run) expect_close(executable.run(random.inputs()), expected, Precision::F16);
  EXPECT_EQ(executable.launches(), 2);
}

INSTANTIATE_TEST_SUITE_P(Tiles, SmallNetwork, testing::ValuesIn(tile_networks()), testing::PrintToStringParamName());

}  // namespace
}  // namespace infer
