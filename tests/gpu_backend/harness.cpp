#include "harness.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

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

bool has_tensor_cores_for(std::string_view kernel) {
  const int capability = test_device().info().cuda_capability;
  if (kernel.starts_with("wgmma")) return capability == 90;
  if (kernel.starts_with("mma tiles")) return capability >= 75 && capability != 90;
  return capability >= (kernel.starts_with("mma") ? 80 : 75);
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

DeviceRun profiled_run(const Graph& graph, const std::vector<Tensor>& inputs, const RunOptions& options) {
  const Selector selector(test_device().info(), options.kernels);
  const Graph ready = run_passes(
      graph, selector,
      {.precision = options.precision, .avoids_halves = options.avoids_halves, .disabled = options.disabled_passes});
  Executable executable(test_device(), selector, ready,
                        {.share_launches = options.share_launches, .poison_memory = true});
  const int64_t launches = executable.launches();
  DeviceRun run{executable.run(inputs)};
  EXPECT_TRUE(executable.run(inputs) == run.outputs) << "a second run gave other bits";
  EXPECT_EQ(executable.launches(), launches) << "a shared launch timed out";
  for (const LayerProfile& layer : executable.profile(1)) run.kernels.push_back(layer.kernel);
  return run;
}

std::vector<Tensor> run_on_device(const Graph& graph, const std::vector<Tensor>& inputs, const RunOptions& options) {
  DeviceRun run = profiled_run(graph, inputs, options);
  const std::string& preferred = options.kernels.preferred;
  const auto is_preferred = [&](const std::string& kernel) { return kernel.starts_with(preferred); };
  EXPECT_TRUE(preferred.empty() || std::ranges::any_of(run.kernels, is_preferred)) << preferred << " did not run";
  return std::move(run.outputs);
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

namespace {

/// How many of an inference's regions could take each.
std::map<std::string, int> offered_configurations(const Graph& graph, Precision precision) {
  const Selector selector(test_device().info(), {});
  const Graph fused = run_passes(graph, selector, {.precision = precision, .stop_after = "select-layouts"});
  std::map<std::string, int> counts;
  for (const Region& region : regions_of(fused)) {
    if (fused[region.root].is_constant) continue;
    for (const Configuration& configuration : selector.configurations(fused, region)) ++counts[configuration.name];
  }
  return counts;
}

}  // namespace

std::vector<std::string> configuration_names(const Graph& graph, Precision precision) {
  std::vector<std::string> names;
  for (const auto& [name, regions] : offered_configurations(graph, precision)) names.push_back(name);
  return names;
}

void expect_right_in_every_configuration(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision) {
  const std::vector<Tensor> expected = evaluate(graph, inputs);
  for (const auto& [name, regions] : offered_configurations(graph, precision)) {
    SCOPED_TRACE(name);
    const DeviceRun run = profiled_run(graph, inputs, {.precision = precision, .kernels = {.preferred = name}});
    EXPECT_EQ(std::ranges::count(run.kernels, name), regions) << testing::PrintToString(run.kernels);
    expect_close(run.outputs, expected, precision);
  }
}

}  // namespace infer
