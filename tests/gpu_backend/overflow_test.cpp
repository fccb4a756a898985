#include <gtest/gtest.h>

#include <cmath>

#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

Tensor with_last(const Tensor& tensor, double last) {
  return Tensor::generate(tensor.type(), tensor.shape(),
                          [&](int64_t offset) { return offset + 1 == tensor.size() ? last : tensor.at(offset); });
}

Executable in_halves(const Graph& graph, const std::string& kernel = "") {
  const Selector selector(test_device().info(), {.preferred = kernel});
  return {test_device(), selector, run_passes(graph, selector, {.precision = Precision::F16})};
}

TEST(Overflow, IsReportedByEveryConfigurationAndForThatRunAlone) {
  RandomGraph random(1);
  const Value sums = matmul(random.input({5, 16}), random.weights({16, 19}, 16));
  const Value hidden = sums + random.input({5, 19});
  const Graph graph = random.finish({matmul(hidden, random.weights({19, 9}, 19))});
  const std::vector outlier{random.inputs()[0], with_last(random.inputs()[1], -7e4)};
  for (const std::string& kernel : configuration_names(graph, Precision::F16)) {
    SCOPED_TRACE(kernel);
    Executable executable = in_halves(graph, kernel);
    EXPECT_THROW(executable.run(outlier), HalfOverflow);
    expect_close(executable.run(random.inputs()), evaluate(graph, random.inputs()), Precision::F16);
  }
  expect_close(run_on_device(graph, outlier, {.precision = Precision::F16, .avoids_halves = true}),
               evaluate(graph, outlier), Precision::F16);
}

TEST(Overflow, IsReportedByStrips) {
  if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  RandomGraph random(4);
  const Value image = conv(random.input({1, 24, 9, 10}), random.weights({40, 24, 1, 1}, 24), {});
  const Value hidden = conv(image, random.weights({40, 1, 3, 3}, 9), {.groups = 40}) + random.input({1, 40, 7, 8});
  const Graph graph = random.finish({conv(hidden, random.weights({8, 40, 1, 1}, 40), {})});
  expect_close(
      run_on_device(graph, random.inputs(), {.precision = Precision::F16, .kernels = {.preferred = "tiles strips"}}),
      evaluate(graph, random.inputs()), Precision::F16);
  const std::vector outlier{random.inputs()[0], with_last(random.inputs()[1], 7e4)};
  EXPECT_THROW(in_halves(graph, "tiles strips").run(outlier), HalfOverflow);
}

TEST(Overflow, IsReportedForARowTooFarOffCentreForAFoldedNorm) {
  if (!has_tensor_cores_for("wgmma")) GTEST_SKIP() << "needs a Hopper GPU";
  // Tiles keep the moments of rows that they fill.
  for (const int64_t length : {72, 128}) {
    RandomGraph random(5);
    const Value sums = matmul(random.input({21, 16}), random.weights({16, length}, 16));
    const Value x = sums + random.input({21, 1});
    const Value centred = x - mean(x, {1}, true);
    const Value y = centred / sqrt(mean(centred * centred, {1}, true) + 1e-5);
    const Graph graph = random.finish({matmul(y, random.weights({length, 9}, length))});
    Executable executable = in_halves(graph);
    EXPECT_EQ(std::ranges::count_if(executable.graph().nodes, &Node::moment_columns), length == 128 ? 1 : 0);
    EXPECT_THROW(executable.run(std::vector{random.inputs()[0], with_last(random.inputs()[1], 100)}), HalfOverflow);
    expect_close(executable.run(random.inputs()), evaluate(graph, random.inputs()), Precision::F16);
  }
}

TEST(Overflow, OfOneWeightIsReportedAtLoad) {
  RandomGraph random(2);
  const Value weights = random.builder().constant(with_last(random.tensor({64, 24}), 1e5));
  const Graph graph = random.finish({matmul(random.input({3, 64}), weights)});
  EXPECT_THROW(in_halves(graph), HalfOverflow);
}

TEST(Overflow, OfADeclaredOutputOrCastIsInfinite) {
  RandomGraph random(3);
  const Value large = random.input(Tensor::of_floats({2}, {1e5, -300}));
  const Value half = cast(large, DataType::F16);
  const Graph graph = random.finish({half * half, cast(cast(large + 1, DataType::F16), DataType::F32)});
  const std::vector<Tensor> outputs = run_on_device(graph, random.inputs());
  EXPECT_EQ(outputs[0].doubles(), (std::vector<double>{INFINITY, INFINITY}));
  EXPECT_EQ(outputs[1].doubles(), (std::vector<double>{INFINITY, -299}));
}

}  // namespace
}  // namespace infer
