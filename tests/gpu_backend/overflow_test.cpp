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
