#include "harness.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <set>

#include "gpu_backend/configuration.hpp"
#include "graph/analysis/evaluator.hpp"
#include "passes/pipeline.hpp"

namespace infer {

const Device& test_device() {
  const char* request = std::getenv("INFER_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  // Never released, since a driver may be gone by the time that static objects are destroyed.
  static const Device& device =
      *new Device(choose_device(list_devices(), request != nullptr ? request : ""), std::nullopt);
  return device;
}

int random_graph_count() {
  const char* request = std::getenv("INFER_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  return request != nullptr ? std::stoi(request) : 200;
}

int64_t RandomGraph::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % (high - low + 1));
}

Tensor RandomGraph::tensor(const Shape& shape, double scale) {
  return Tensor::generate(DataType::F32, shape,
                          [&](int64_t) { return (static_cast<double>(engine_()) / 0x1p31 - 1) * scale; });
}

Value RandomGraph::input(const Tensor& tensor) {
  inputs_.push_back(tensor);
  return builder_.input("input" + std::to_string(inputs_.size()), tensor.type(), tensor.shape());
}

Value RandomGraph::weights(const Shape& shape, int64_t depth) {
  return constant(shape, std::sqrt(3.0 / static_cast<double>(depth)));
}

Graph RandomGraph::finish(const std::vector<Value>& outputs) {
  for (const Value& output : outputs) builder_.output("output" + std::to_string(output.id()), output);
  return std::move(builder_).finish();
}

std::vector<Tensor> run_on_device(const Graph& graph, const std::vector<Tensor>& inputs, const RunOptions& options) {
  const Selector selector(test_device().info(), options.kernels);
  const Graph ready =
      run_passes(graph, selector, {.precision = options.precision, .disabled = options.disabled_passes});
  Executable executable(test_device(), selector, ready,
                        {.share_launches = options.share_launches, .poison_memory = true});
  const int64_t launches = executable.launches();
  std::vector<Tensor> outputs = executable.run(inputs);
  EXPECT_TRUE(executable.run(inputs) == outputs) << "a second run gave other bits";
  EXPECT_EQ(executable.launches(), launches) << "a shared launch timed out";
  return outputs;
}

void expect_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, Precision precision,
                  double least_scale) {
  const double tolerance = precision == Precision::F32 ? 1e-5 : 4e-3;
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t which = 0; which < actual.size(); ++which) {
    ASSERT_EQ(actual[which].shape(), expected[which].shape());
    const std::vector<double> got = actual[which].doubles();
    const std::vector<double> wanted = expected[which].doubles();
    double largest = least_scale;
    for (const double value : wanted) largest = std::fmax(largest, std::fabs(value));
    for (size_t offset = 0; offset < got.size(); ++offset) {
      ASSERT_NEAR(got[offset], wanted[offset], tolerance * largest)
          << "output " << which << " (" << to_string(actual[which].shape()) << "), element " << offset;
    }
  }
}

std::vector<std::string> configuration_names(const Graph& graph, Precision precision) {
  const Selector selector(test_device().info(), {});
  const Graph fused = run_passes(graph, selector, {.precision = precision, .stop_after = "select-layouts"});
  std::set<std::string> names;
  for (const Region& region : regions_of(fused)) {
    for (const Configuration& configuration : selector.configurations(fused, region)) names.insert(configuration.name);
  }
  return {names.begin(), names.end()};
}

void expect_right_in_every_configuration(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision) {
  const std::vector<Tensor> expected = evaluate(graph, inputs);
  for (const std::string& name : configuration_names(graph, precision)) {
    SCOPED_TRACE(name);
    expect_close(run_on_device(graph, inputs, {.precision = precision, .kernels = {.preferred = name}}), expected,
                 precision);
  }
}

}  // namespace infer
