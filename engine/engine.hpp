#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/detection/detection.hpp"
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
  /// Adds the output kDetectionsOutput.
  std::optional<Detection> detection;
  int64_t most_nodes = kDefaultMostNodes;
  /// Compiles for each run's exact sizes, and not for all that are like them.
  bool fixes_sizes = false;
  Observer observe;
  Logger log = log_nothing;
  /// Has the last word on how the model is imported for a run's inputs.
  std::function<void(ImportRequest&)> amend;
};

/// Runs one model on one device: imports it, runs the passes and builds the kernels. Copies
/// share what is built, and any number of threads may run it at once.
class Engine {
 public:
  Engine(Model model, Device device, EngineOptions options);

  /// Makes a plan only for sizes that no earlier one serves. Plans share their kernels and constants where they can.
  NamedTensors run(const NamedTensors& inputs) const;
  /// The same, but it takes copies of the inputs first, and calls `inputs_read` then.
  NamedTensors run(const NamedTensors& inputs, const std::function<void()>& inputs_read) const;
  /// The same with inputs that may be on the device already, and outputs that stay there: see Executable::run.
  AnyTensors run(const AnyTensors& inputs, const std::vector<std::string>& staying) const;
  /// What the last run did on the device: one plan, unless a shape or a branch depended on data.
  std::vector<const StagePlan*> plans() const;
  /// That one, if it is what any inputs of the same shapes would try first.
  std::optional<StagePlan> sole_plan() const;
  /// Their layers, each with its median time over that many runs, or over 25 if those are more.
  std::vector<LayerProfile> profile(int64_t runs) const;

  /// The graph for these inputs, before any pass.
  Graph import(const NamedTensors& inputs) const;

  const Model& model() const;
  const Device& device() const;
  const EngineOptions& options() const;

 private:
  class Implementation;
  std::shared_ptr<Implementation> implementation_;
};

}  // namespace infer
