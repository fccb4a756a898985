// No count here is a multiple of a block, and the padding holds NaNs, which not even a zero weight would hide.

#include <gtest/gtest.h>

#include <algorithm>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

Value convolutions(RandomGraph& random) {
  const Value first = maximum(conv(random.input({5, 3, 4, 3}), random.weights({24, 3, 1, 1}, 3), {}), 0);
  const Value depthwise = conv(first, random.weights({24, 1, 3, 3}, 9), {.pads = {1, 1}, .groups = 24}, {1, 1});
  return softmax(conv(depthwise + first, random.weights({35, 24, 2, 1}, 48), {.spreads = {2, 1}}), {1});
}

Value dense_layers(RandomGraph& random) {
  return matmul(matmul(random.input({5, 7}), random.weights({7, 19}, 7)), random.weights({19, 21}, 19));
}

Value quantized_convolutions(RandomGraph& random) {
  const Value first = requantized(quantized_conv(random, requantized(random.input({5, 3, 4, 3}, 4)), 24, 1));
  const Value depthwise = requantized(quantized_conv(random, first, 24, 3, 1, 24) + first);
  return to_bytes(quantized_conv(random, depthwise, 35, 3));
}

Value quantized_dense_layers(RandomGraph& random) {
  const auto dense = [&](Value x) { return matmul(requantized(x), quantized_weights(random, {x.extent(1), 19}, 1)); };
  return to_bytes(dense(dense(random.input({5, 7}, 2))));
}

class ForcedLayout : public testing::TestWithParam<const char*> {
 protected:
  static NamedLayout layout() { return NamedLayout(GetParam()); }

  static std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision) {
    const KernelOptions kernels{.layout = layout()};
    const Graph ready = run_passes(graph, Selector(test_device().info(), kernels), {.precision = precision});
    EXPECT_TRUE(std::ranges::any_of(ready.nodes, [](const Node& node) {
      return node.is_stored && node.storage.layout.name(node.shape.size(), layout().is_for_weights()) == GetParam();
    }));
    return run_on_device(graph, inputs, {.precision = precision, .kernels = kernels});
  }
};

TEST_P(ForcedLayout, HoldsFloatsAndHalves) {
  RandomGraph random(5);
  const Graph graph = random.finish({layout().is_for_matrices() ? dense_layers(random) : convolutions(random)});
  for (const Precision precision : {Precision::F32, Precision::F16}) {
    expect_close(run(graph, random.inputs(), precision), evaluate(graph, random.inputs()), precision);
  }
}

TEST_P(ForcedLayout, HoldsBytes) {
  RandomGraph random(7);
  const Graph graph =
      random.finish({layout().is_for_matrices() ? quantized_dense_layers(random) : quantized_convolutions(random)});
  EXPECT_TRUE(run(graph, random.inputs(), Precision::F32) == evaluate(graph, random.inputs()));
}

INSTANTIATE_TEST_SUITE_P(Named, ForcedLayout,
                         testing::Values("bfyx", "byxf", "yxfb", "b_fs_yx_fsv4", "b_fs_yx_fsv16", "b_fs_yx_fsv32",
                                         "fs_bs_yx_bsv4_fsv32", "bs_f_bsv16", "os_iyx_osv16", "os_iyx_osv16_rotate_180",
                                         "os_is_yx_osv16_isv4", "os_i_osv16"),
                         [](const auto& name) { return std::string(name.param); });

}  // namespace
}  // namespace infer
