#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/named_tensor.hpp"
#include "engine/stage_plans.hpp"
#include "importer/model.hpp"

namespace infer {

struct AnyNamedTensor {
  std::string name;
  AnyTensor tensor;
};
/// As NamedTensors, but each is on the host or on the device.
using AnyTensors = std::vector<AnyNamedTensor>;

/// A stage that ran on the device, with that run's sizes.
struct StagePlan {
  Executable executable;
  /// Where its inputs are among a run's tensors, which start with the model's own inputs.
  std::vector<size_t> slots;
};

/// Runs a model in stages, and keeps their plans for later runs.
///
/// A stage ends where a shape or a branch depends on data, where the host has work, or at a long loop, whose body is a
/// stage that repeats. Most models are one stage. What a stage decides picks the next. A run that makes the same
/// decisions as a recent one, and whose sizes pass that import's guards, replays its stages. Only one that departs from
/// them all imports the model again.
/// Between stages, all but a few numbers stay on the device. Any number of threads replay at once, and one imports.
class Stages {
 public:
  struct Recipe {
    /// Imports the model for the run's inputs, which are its graph's first and have these shapes.
    std::function<Graph(Staging&, const std::vector<Extents>&)> import;
    /// What the model declares of an input's axes.
    std::function<std::optional<std::vector<Dimension>>(const std::string& input)> dimensions;
    StagePlans::Compiler compile;
    bool fixes_sizes = false;  ///< See EngineOptions.
  };

  /// The plans of earlier runs are dropped once they hold more than `most_bytes` on the device.
  explicit Stages(int64_t most_bytes) : most_bytes_(most_bytes) {}

  /// The outputs that `staying` names remain on the device.
  AnyTensors run(const AnyTensors& inputs, const std::vector<std::string>& staying, const Recipe& recipe);
  /// The model as one graph, for the decisions that these inputs lead to. Results of host steps are constants.
  Graph whole_graph(const AnyTensors& inputs, const Recipe& recipe);

  /// The last run's stages on the device, in order, each with its inputs still uploaded. They last until the next run.
  std::vector<const StagePlan*> plans() const;
  void clear();
  /// Drops all plans but those of the last run. False if there were none.
  bool make_room();

 private:
  struct Stage;
  class Run;
  /// The stages of one run. Paths share the stages that they have in common.
  using Path = std::vector<std::shared_ptr<Stage>>;

  using Paths = std::list<Path>;  ///< The most recently taken comes first.

  std::shared_ptr<const Paths> recent() const;
  void remember(const Path& path, std::vector<StagePlan> plans);

  int64_t most_bytes_;
  std::mutex import_mutex_;
  mutable std::mutex paths_mutex_;
  /// Replaced and never changed, so that runs can go on with the ones that they found.
  std::shared_ptr<const Paths> paths_ = std::make_shared<const Paths>();
  std::vector<StagePlan> last_plans_;
};

}  // namespace infer
