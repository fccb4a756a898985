#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "gpu_backend/executable.hpp"
#include "graph/builder/builder.hpp"

namespace infer {

/// The device that INFER_DEVICE names, or the default one.
const Device& test_device();

/// Whether that is an NVIDIA GPU of a generation that has the kernels whose names start so.
bool has_tensor_cores_for(std::string_view kernel);

/// How many random graphs to test: what INFER_RANDOM_GRAPHS says, or 200. Other seeded suites take a share of that.
int random_graph_count();

/// Seeded sizes and data, and a builder to put them in.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : engine_(seed) {}

  void reseed(unsigned seed) { engine_.seed(seed); }
  int64_t between(int64_t low, int64_t high);
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

  /// Elements are spread evenly from -scale to scale.
  Tensor tensor(const Shape& shape, double scale = 1);
  Value input(const Shape& shape, double scale = 1) { return input(tensor(shape, scale)); }
  Value input(const Tensor& tensor);
  Value constant(const Shape& shape, double scale = 1) { return builder_.constant(tensor(shape, scale)); }
  /// Weights whose sums over `depth` steps keep their inputs' size.
  Value weights(const Shape& shape, int64_t depth);

  Builder& builder() { return builder_; }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  Graph finish(const std::vector<Value>& outputs);

 private:
  std::mt19937 engine_;
  Builder builder_;
  std::vector<Tensor> inputs_;
};

struct RunOptions {
  Precision precision = Precision::F32;
  KernelOptions kernels;
  std::vector<std::string> disabled_passes;
  bool share_launches = true;
  bool avoids_halves = false;
};

struct DeviceRun {
  std::vector<Tensor> outputs;
  std::vector<std::string> kernels;  ///< The configuration of each layer.
};

/// Runs the passes, and then the graph twice over poisoned memory: the two results must have the same bits.
DeviceRun profiled_run(const Graph& graph, const std::vector<Tensor>& inputs, const RunOptions& options = {});
/// The same, and a preferred kernel must have run.
std::vector<Tensor> run_on_device(const Graph& graph, const std::vector<Tensor>& inputs,
                                  const RunOptions& options = {});

/// Each output is within the precision's share of the expected one's largest magnitude, or of `least_scale`.
void expect_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, Precision precision,
                  double least_scale = 0);

/// The names of all the configurations that the device offers for the graph's regions.
std::vector<std::string> configuration_names(const Graph& graph, Precision precision);

/// Compares the device with the host evaluator, in every configuration. Each must run wherever it is offered.
void expect_right_in_every_configuration(const Graph& graph, const std::vector<Tensor>& inputs, Precision precision);

}  // namespace infer
