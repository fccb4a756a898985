#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/stage.hpp"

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

/// One inference. Its tensors are the inputs, then each stage's outputs and the results of its host step or rounds. Its
/// symbols are every extent of the inputs, and then the sizes that stages find, in that order.
class StageRun {
 public:
  /// Finds or makes a stage's plan.
  using Loader = std::function<Executable(const Stage&, SymbolValues)>;

  /// The outputs that `staying` names remain on the device.
  StageRun(const AnyTensors& inputs, std::vector<std::string> staying, Loader load);

  /// Runs the stages that these runs went on with, and says whether that was all.
  bool replay(const StagePaths& recent);
  void execute(const std::shared_ptr<Stage>& stage);
  /// Adds a symbol with this extent's value.
  void reopen(Extent extent) { values_.push_back(extent.at(values_)); }

  const AnyTensors& inputs() const { return inputs_; }
  const std::vector<AnyTensor>& tensors() const { return tensors_; }
  const std::vector<int64_t>& values() const { return values_; }
  const StagePath& path() const { return path_; }
  /// Where the tensors of the stage at this place begin. Past the last, that is where they end.
  size_t start_of(size_t place) const { return place < starts_.size() ? starts_[place] : tensors_.size(); }
  const std::string& next_key() const { return key_; }

  // After the last stage.
  AnyTensors outputs() const;
  std::vector<StagePlan> take_plans() { return std::move(plans_); }

 private:
  bool is_admitted_by(const Stage& stage);
  std::shared_ptr<Stage> known_stage(const StagePaths& recent);
  std::vector<bool> stays_of(const Stage& stage) const;
  void take_findings(const Cut& cut, const std::vector<AnyTensor>& outputs, const std::vector<AnyTensor>& results);

  const AnyTensors& inputs_;
  std::vector<std::string> staying_;
  Loader load_;
  std::vector<AnyTensor> tensors_;
  std::vector<int64_t> values_;  ///< Of the symbols.
  StagePath path_;
  std::vector<StagePlan> plans_;
  std::vector<size_t> starts_;
  std::string key_;
};

}  // namespace infer
