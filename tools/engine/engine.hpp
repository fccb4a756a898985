#pragma once

#include <list>
#include <string>
#include <vector>

#include "gpu_backend/executable.hpp"
#include "importer/model.hpp"
#include "passes/pipeline.hpp"
#include "tools/engine/named_tensor.hpp"

namespace infer {

struct EngineOptions {
  PassOptions passes;
  KernelOptions kernels;
  ExecutionOptions execution;
  /// Any of the model's tensors; empty for its declared outputs.
  std::vector<std::string> outputs;
};

/// Runs one model on one device: imports it for the inputs' shapes, runs the passes and builds the kernels.
class Engine {
 public:
  /// The model, made ready for inputs of certain shapes.
  struct Plan {
    Graph graph;
    Executable executable;
  };

  Engine(Model model, Device device, EngineOptions options);

  NamedTensors run(const NamedTensors& inputs);

  /// The plan for such inputs, which is built unless it is among the last few used. The reference lasts until the
  /// next call.
  Plan& plan(const NamedTensors& inputs);
  /// The graph for such inputs, as the importer gives it.
  Graph import(const NamedTensors& inputs) const;
  /// Runs the passes for this device.
  Graph optimize(Graph graph) const;

  const Device& device() const { return device_; }

 private:
  struct Entry {
    std::string signature;
    Plan plan;
  };

  Model model_;
  Device device_;
  EngineOptions options_;
  Selector selector_;
  std::list<Entry> plans_;  ///< The most recently used comes first.
};

std::vector<Tensor> without_names(const NamedTensors& tensors);
/// Gives the tensors the names of the graph's outputs.
NamedTensors named_outputs(const Graph& graph, const std::vector<Tensor>& outputs);

}  // namespace infer
