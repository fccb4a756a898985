#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "gpu_backend/runtime/steps.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

/// The test device, with the kernels and passes of a GPU that lacks f64.
Selector as_plain_gpu() {
  DeviceInfo info = test_device().info();
  info.kind = DeviceInfo::Kind::Gpu;
  info.has_doubles = false;
  return {info, {}};
}

std::vector<Tensor> run_as_plain_gpu(const Graph& graph, const std::vector<Tensor>& inputs) {
  const Selector selector = as_plain_gpu();
  return Executable(test_device(), selector, run_passes(graph, selector, {}), {.poison_memory = true}).run(inputs);
}

std::vector<int64_t> rounds_of(const Graph& graph) {
  const Selector selector = as_plain_gpu();
  std::vector<int64_t> rounds;
  for (const Step& step : generate_steps(run_passes(graph, selector, {}), selector).each_inference) {
    if (step.configuration.starts_with("lines")) rounds.push_back(std::get<GridKernel>(step.kernel).rounds);
  }
  return rounds;
}

Value whole_numbers(RandomGraph& random, DataType type, const Shape& shape, int64_t count) {
  return random.input(Tensor::generate(type, shape, [&](int64_t) { return random.between(0, count - 1); }));
}

TEST(Lines, ALongSortTakesRoundsAndStaysStable) {
  RandomGraph random(1);
  const Graph graph = random.finish({sorted_order(whole_numbers(random, DataType::F32, {8193, 2}, 900), 0, true)});
  EXPECT_THAT(rounds_of(graph), testing::ElementsAre(10));
  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  EXPECT_TRUE(run_as_plain_gpu(graph, random.inputs()) == expected);
  EXPECT_TRUE(run_on_device(graph, random.inputs()) == expected);
}

TEST(Lines, ALongScatterSortsItsUpdatesAndKeepsTheirOrder) {
  RandomGraph random(2);
  const Value data = whole_numbers(random, DataType::F32, {50, 2}, 9);
  const Value indices = whole_numbers(random, DataType::I64, {17000, 1}, 48);
  const Value updates = whole_numbers(random, DataType::F32, {17000, 2}, 99);
  const Graph graph =
      random.finish({scatter(data, indices, updates, {0}), scatter(data, indices, updates, {0, Function::Add})});
  EXPECT_THAT(rounds_of(graph), testing::ElementsAre(15, 3, 15, 3));
  EXPECT_TRUE(run_as_plain_gpu(graph, random.inputs()) == evaluate(graph, random.inputs()));
}

TEST(WithoutDoubles, PowersOfIntegersAreStillRight) {
  using enum DataType;
  RandomGraph random(3);
  const Value bases = random.input(Tensor::of_integers({7}, {3, 9, 1000003, 2, -2, 10, 0}));
  const Value exponents = random.input(Tensor::of_floats({7}, {30, 0.5, 2, -1, 3, 2.5, 0}));
  const Graph graph = random.finish({cast(map(Function::Power, {cast(bases, F64), cast(exponents, F64)}), I64)});
  EXPECT_THAT(run_as_plain_gpu(graph, random.inputs())[0].integers(),
              testing::ElementsAre(205891132094649, 3, 1000006000009, 0, -8, 316, 1));
}

}  // namespace
}  // namespace infer
