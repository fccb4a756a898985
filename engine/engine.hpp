#pragma once

#include <string>
#include <vector>

#include "engine/log.hpp"
#include "engine/normalization.hpp"
#include "engine/stages.hpp"
#include "importer/model.hpp"
#include "passes/pipeline.hpp"

namespace infer {

struct EngineOptions {
  PassOptions passes;
  KernelOptions kernels;
  ExecutionOptions execution;
  /// Any of the model's tensors; empty for its declared outputs.
  std::vector<std::string> outputs;
  /// For each input that is given as pixels, and so not in its declared type. Without such, for the first input.
  Normalization normalization;
  int64_t most_nodes = kDefaultMostNodes;
  Observer observe;
  /// See ImportRequest::decode_image.
  HostStep decode_image;
  Log log = log_nothing;
};

/// Runs one model on one device: imports it for the inputs' shapes, runs the passes and builds the kernels.
class Engine {
 public:
  Engine(Model model, Device device, EngineOptions options);

  /// Makes plans only for shapes that no recent run had, and they share the kernels and constants of earlier ones.
  NamedTensors run(const NamedTensors& inputs);
  /// What the last run did on the device: one plan, unless a shape or a branch depended on data.
  std::vector<Plan*> plans() const { return stages_.plans(); }

  /// The graph for these inputs, before any pass.
  Graph import(const NamedTensors& inputs);

  const Device& device() const { return device_; }

 private:
  Stages::Recipe recipe_for(const NamedTensors& inputs);
  Graph import(const NamedTensors& inputs, Staging& staging) const;
  Plan compile(const Graph& graph, const Selector& selector) const;
  /// Repeats the action, with a warning, for as long as another kernel can stand in for one that fails.
  auto avoiding_failed_kernels(const auto& action);

  Model model_;
  Device device_;
  EngineOptions options_;
  Selector selector_;
  SharedParts shared_;
  Stages stages_;
};

}  // namespace infer
