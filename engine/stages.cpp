#include "engine/stages.hpp"

#include <set>
#include <utility>

#include "gpu_backend/half_overflow.hpp"

namespace infer {
namespace {

constexpr size_t kMostPaths = 64;

}  // namespace

AnyTensors Stages::run(const AnyTensors& inputs, const std::vector<std::string>& staying, const StageRecipe& recipe) {
  std::unique_lock import_lock(import_mutex_, std::defer_lock);
  StageRun run(inputs, staying, loader(recipe, import_lock));
  try {
    if (!run.replay(*recent())) {
      import_lock.lock();
      // Another thread may meanwhile have built the same.
      if (!run.replay(*recent())) finish_by_import(run, recipe);
    }
    remember(run.path(), run.take_plans());
    return run.outputs();
  } catch (const HalfOverflow&) {
    // The plans are sound, and the next input will try them too.
    remember(run.path(), run.take_plans());
    throw;
  }
}

Graph Stages::whole_graph(const AnyTensors& inputs, const StageRecipe& recipe) {
  const std::unique_lock import_lock(import_mutex_);
  StageRun run(inputs, {}, loader(recipe, import_lock));
  return import_whole_graph(run, recipe);
}

StageRun::Loader Stages::loader(const StageRecipe& recipe, const std::unique_lock<std::mutex>& import_lock) {
  return [this, &recipe, &import_lock](const Stage& stage, SymbolValues values) {
    if (std::optional<Executable> known = stage.plans->find(values)) return std::move(*known);
    // One thread compiles at a time, and another may meanwhile have made the same plan.
    const std::unique_lock lock = import_lock ? std::unique_lock<std::mutex>() : std::unique_lock(import_mutex_);
    if (std::optional<Executable> known = stage.plans->find(values)) return std::move(*known);
    return stage.plans->add(values, recipe.compile, PlanBudget(memory_bytes_));
  };
}

std::shared_ptr<const StagePaths> Stages::recent() const {
  const std::scoped_lock lock(paths_mutex_);
  return paths_;
}

void Stages::remember(const StagePath& path, std::vector<StagePlan> plans) {
  const std::scoped_lock lock(paths_mutex_);
  last_plans_.swap(plans);
  if (!paths_->empty() && paths_->front() == path) return;
  StagePaths paths = *paths_;
  paths.remove(path);
  paths.push_front(path);
  std::set<const Stage*> counted;
  PlanBudget budget(memory_bytes_);
  MemoryTally tally;
  auto end = paths.begin();
  for (size_t count = 0; end != paths.end() && count < kMostPaths; ++end, ++count) {
    for (const auto& stage : *end) {
      if (counted.insert(stage.get()).second) stage->plans->count_memory(tally);
    }
    if (!budget.admits(tally)) break;
  }
  paths.erase(end, paths.end());
  paths_ = std::make_shared<const StagePaths>(std::move(paths));
}

void Stages::clear() {
  const std::scoped_lock lock(paths_mutex_);
  paths_ = std::make_shared<const StagePaths>();
  last_plans_.clear();
}

bool Stages::make_room() {
  const std::scoped_lock lock(paths_mutex_);
  if (paths_->empty()) return false;
  bool has_dropped = paths_->size() > 1;
  paths_ = std::make_shared<const StagePaths>(1, paths_->front());
  for (const auto& stage : paths_->front()) has_dropped |= stage->plans->make_room();
  return has_dropped;
}

bool Stages::was_one_stage() const {
  const std::scoped_lock lock(paths_mutex_);
  return last_plans_.size() == 1 && paths_->front().size() == 1;
}

std::vector<const StagePlan*> Stages::plans() const {
  const std::scoped_lock lock(paths_mutex_);
  std::vector<const StagePlan*> plans;
  for (const StagePlan& plan : last_plans_) plans.push_back(&plan);
  return plans;
}

}  // namespace infer
