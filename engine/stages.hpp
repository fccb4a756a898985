#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/named_tensor.hpp"
#include "engine/staged_import.hpp"

namespace infer {

/// Runs a model in stages, and keeps their plans for later runs.
///
/// A stage ends where a shape or a branch depends on data, where the host has work, or at a long loop, whose body is a
/// stage that repeats. Most models are one stage. What a stage decides picks the next. A run that makes the same
/// decisions as a recent one, and whose sizes pass that import's guards, replays its stages. Only one that departs from
/// them all imports the model again.
/// Between stages, all but a few numbers stay on the device. Any number of threads replay at once, and one imports.
class Stages {
 public:
  /// The plans of earlier runs are dropped once they exceed the PlanBudget for a device of that size.
  explicit Stages(int64_t memory_bytes) : memory_bytes_(memory_bytes) {}

  /// The outputs that `staying` names remain on the device.
  AnyTensors run(const AnyTensors& inputs, const std::vector<std::string>& staying, const StageRecipe& recipe);
  /// The model as one graph, for the decisions that these inputs lead to. Results of host steps are constants.
  Graph whole_graph(const AnyTensors& inputs, const StageRecipe& recipe);

  /// The last run's stages on the device, in order, each with its inputs still uploaded. They last until the next run.
  std::vector<const StagePlan*> plans() const;
  /// Whether the last run was one stage, which decided nothing.
  bool was_one_stage() const;
  void clear();
  /// Drops all plans but those of the last run. False if there were none.
  bool make_room();

 private:
  /// For a run that holds `import_lock` while it imports.
  StageRun::Loader loader(const StageRecipe& recipe, const std::unique_lock<std::mutex>& import_lock);
  std::shared_ptr<const StagePaths> recent() const;
  void remember(const StagePath& path, std::vector<StagePlan> plans);

  int64_t memory_bytes_;
  std::mutex import_mutex_;
  mutable std::mutex paths_mutex_;
  /// The most recently taken comes first. Replaced and never changed, so that runs can go on with the ones that they
  /// found.
  std::shared_ptr<const StagePaths> paths_ = std::make_shared<const StagePaths>();
  std::vector<StagePlan> last_plans_;
};

}  // namespace infer
