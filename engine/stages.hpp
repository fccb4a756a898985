#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "engine/named_tensor.hpp"
#include "gpu_backend/executable.hpp"
#include "importer/staging.hpp"

namespace infer {

/// A graph after the passes, made ready on the device.
struct Plan {
  Graph graph;
  Executable executable;
  /// Where its inputs are among a run's tensors, which start with the model's own inputs.
  std::vector<size_t> slots;
};

/// Runs a model in stages, and keeps their plans for later runs.
///
/// A stage ends where a shape or a branch depends on data, where the host has work, or at a long loop, whose body is a
/// stage that repeats. Most models are one stage. What a stage decides picks the next. A run that makes the same
/// decisions as a recent one replays its stages, and only one that departs from them all imports the model again.
class Stages {
 public:
  struct Recipe {
    /// Imports the model for the run's inputs, which are its graph's first.
    std::function<Graph(Staging&)> import;
    /// See KernelOptions::sizes_vary.
    std::function<Plan(const Graph&, bool sizes_vary)> compile;
  };

  /// The plans of earlier runs are dropped once they hold more than `most_bytes` on the device.
  explicit Stages(int64_t most_bytes) : most_bytes_(most_bytes) {}

  NamedTensors run(const NamedTensors& inputs, const Recipe& recipe);
  /// The model as one graph, for the decisions that these inputs lead to. Results of host steps are constants.
  Graph whole_graph(const NamedTensors& inputs, const Recipe& recipe) const;

  /// The last run's stages on the device, in order, each with its inputs still uploaded. They last until the next run.
  std::vector<Plan*> plans() const;
  void clear() { paths_.clear(); }

 private:
  struct Stage;
  class Run;
  /// The stages of one run. Paths share the stages that they have in common.
  using Path = std::vector<std::shared_ptr<Stage>>;

  void remember(const Path& path);

  int64_t most_bytes_;
  std::list<Path> paths_;  ///< The most recently taken comes first.
};

}  // namespace infer
