#include "engine/stage_plans.hpp"

#include <algorithm>
#include <utility>

#include "graph/builder/adoption.hpp"

namespace infer {

StagePlans::StagePlans(Graph graph, SymbolValues values, std::vector<Guard>& guards)
    : symbols_(Symbols::Purpose::Import, {values.begin(), values.end()}), graph_(adopted(std::move(graph), symbols_)) {
  guards.insert(guards.end(), symbols_.guards().begin(), symbols_.guards().end());
  symbols_.freeze();
}

std::optional<Executable> StagePlans::find(SymbolValues values) {
  const std::scoped_lock lock(mutex_);
  const auto plan =
      std::ranges::find_if(plans_, [&](const GuardedExecutable& one) { return all_hold(one.guards.all, values); });
  if (plan == plans_.end()) return std::nullopt;
  plans_.splice(plans_.begin(), plans_, plan);
  return plan->executable.at(values);
}

Executable StagePlans::add(SymbolValues values, const Compiler& compile, PlanBudget budget) {
  constexpr size_t kMostPlans = 64;
  GuardedExecutable plan = compile(graph_, values);
  const std::scoped_lock lock(mutex_);
  plans_.push_front(std::move(plan));
  auto end = plans_.begin();
  MemoryTally tally;
  for (size_t count = 0; end != plans_.end() && count < kMostPlans; ++end, ++count) {
    tally.add(end->executable);
    if (!budget.admits(tally)) break;
  }
  plans_.erase(end, plans_.end());
  return plans_.front().executable;
}

void StagePlans::count_memory(MemoryTally& tally) const {
  const std::scoped_lock lock(mutex_);
  for (const GuardedExecutable& plan : plans_) tally.add(plan.executable);
}

bool StagePlans::make_room() {
  const std::scoped_lock lock(mutex_);
  if (plans_.size() <= 1) return false;
  plans_.erase(std::next(plans_.begin()), plans_.end());
  return true;
}

}  // namespace infer
