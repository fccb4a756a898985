#include "engine/stage_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "graph/analysis/evaluator.hpp"
#include "graph/analysis/open_extents.hpp"

namespace infer {
namespace {

/// The extents are left to the guards.
std::string form_key(const AnyTensor& tensor) {
  return fmt::format("{} {}\n", name_of(type_of(tensor)), shape_of(tensor).size());
}

std::vector<Tensor> all_to_host(std::span<const AnyTensor> tensors) {
  std::vector<Tensor> fetched;
  std::ranges::transform(tensors, std::back_inserter(fetched), to_host);
  return fetched;
}

std::vector<AnyTensor> all_as_any(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace

StageRun::StageRun(const AnyTensors& inputs, std::vector<std::string> staying, Loader load)
    : inputs_(inputs), staying_(std::move(staying)), load_(std::move(load)) {
  for (const auto& [name, tensor] : inputs) {
    tensors_.push_back(tensor);
    key_ += name + " " + form_key(tensor);
    std::ranges::copy(shape_of(tensor), std::back_inserter(values_));
  }
}

bool StageRun::replay(const StagePaths& recent) {
  while (std::shared_ptr<Stage> stage = known_stage(recent)) execute(stage);
  return !path_.empty() && path_.back()->cut.kind == Cut::Kind::Last;
}

AnyTensors StageRun::outputs() const {
  AnyTensors outputs;
  for (size_t slot = starts_.back(); const Port& port : path_.back()->cut.wanted) {
    outputs.push_back({port.name, tensors_[slot++]});
  }
  return outputs;
}

/// Whether this run's sizes lead to the stage. If so, they include those that it reopens.
bool StageRun::is_admitted_by(const Stage& stage) {
  const size_t count = values_.size();
  for (const Extent extent : stage.reopened) values_.push_back(extent.at(values_));
  if (all_hold(stage.guards, values_)) return true;
  values_.resize(count);
  return false;
}

/// The stage that a recent run went on with from here.
std::shared_ptr<Stage> StageRun::known_stage(const StagePaths& recent) {
  const size_t depth = path_.size();
  for (const StagePath& path : recent) {
    const bool is_here = path.size() > depth && (depth == 0 || path[depth - 1] == path_.back());
    if (is_here && path[depth]->key == key_ && is_admitted_by(*path[depth])) return path[depth];
  }
  return nullptr;
}

/// Which of a stage's outputs remain on the device. A few numbers come with the kernels' status, at no cost.
std::vector<bool> StageRun::stays_of(const Stage& stage) const {
  const Cut& cut = stage.cut;
  const Graph& graph = stage.plans->graph();
  const size_t for_host = cut.rounds || cut.kind == Cut::Kind::Pause ? 0 : cut.wanted.size();
  std::vector<bool> stays;
  for (const auto& [name, value] : graph.outputs) {
    stays.push_back(cut.kind == Cut::Kind::Last
                        ? std::ranges::count(staying_, name) != 0
                        : stays.size() >= for_host &&
                              element_count(graph[value].shape.evaluated(values_)) > kFewNumbers);
  }
  return stays;
}

void StageRun::execute(const std::shared_ptr<Stage>& stage) {
  path_.push_back(stage);
  std::vector<AnyTensor> inputs;
  for (const size_t slot : stage->slots) inputs.push_back(tensors_[slot]);
  const Cut& cut = stage->cut;
  std::vector<AnyTensor> outputs;
  std::vector<AnyTensor> results;
  if (stage->is_for_host) {
    outputs = all_as_any(evaluate(graph_at(stage->plans->graph(), values_), all_to_host(inputs)));
  } else {
    const Executable& executable = plans_.emplace_back(StagePlan{load_(*stage, values_), stage->slots}).executable;
    if (cut.rounds) {
      results = cut.rounds->run(executable, inputs, stays_of(*stage), values_);
    } else {
      outputs = executable.run(inputs, stays_of(*stage));
    }
  }
  if (cut.step) results = all_as_any(cut.step(all_to_host(std::span(outputs).first(cut.wanted.size()))));
  starts_.push_back(tensors_.size());
  tensors_.insert(tensors_.end(), outputs.begin(), outputs.end());
  tensors_.insert(tensors_.end(), results.begin(), results.end());
  take_findings(cut, outputs, results);
}

/// Sets the next stage's key, and the values of the symbols that the import adds at this cut.
void StageRun::take_findings(const Cut& cut, const std::vector<AnyTensor>& outputs,
                             const std::vector<AnyTensor>& results) {
  key_.clear();
  if (cut.kind == Cut::Kind::Decision) {
    std::ranges::transform(std::get<Tensor>(outputs[0]).bytes(), std::back_inserter(key_), std::to_integer<char>);
  } else if (cut.kind == Cut::Kind::Sizes) {
    // Symbols are positive, so each number is a sign and a magnitude.
    for (const int64_t number : std::get<Tensor>(outputs[0]).integers()) {
      const int64_t sign = number < 0 && number != INT64_MIN ? -1 : 1;
      values_.insert(values_.end(), {sign, sign * number});
    }
  } else if (cut.kind == Cut::Kind::OnHost) {
    for (const AnyTensor& result : results) {
      key_ += form_key(result);
      std::ranges::copy(shape_of(result), std::back_inserter(values_));
    }
  } else if (cut.rounds && cut.rounds->has_condition) {
    for (const AnyTensor& kept : std::span(results).subspan(cut.rounds->state.size())) {
      values_.push_back(shape_of(kept)[0]);
    }
  }
}

}  // namespace infer
