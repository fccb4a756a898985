#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/plan_budget.hpp"
#include "engine/planner.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {

/// One stage's graph as it was imported, and the plans that have been made of it. Each plan serves the sizes that pass
/// its guards, and no sizes pass those of two.
class StagePlans {
 public:
  /// See Planner::load.
  using Compiler = std::function<GuardedExecutable(const Graph&, SymbolValues)>;

  /// Keeps only what the import has learned so far, and adds to `guards` any that this rests on.
  StagePlans(Graph graph, SymbolValues values, std::vector<Guard>& guards);

  /// Its open extents can only be evaluated.
  const Graph& graph() const { return graph_; }

  std::optional<Executable> find(SymbolValues values);
  /// Makes the plan for these values. Older ones are dropped once they exceed the budget.
  Executable add(SymbolValues values, const Compiler& compile, PlanBudget budget);

  void count_memory(MemoryTally& tally) const;
  /// Drops all plans but the one that was used last. False if there were none.
  bool make_room();

 private:
  Symbols symbols_;
  Graph graph_;
  mutable std::mutex mutex_;
  std::list<GuardedExecutable> plans_;  ///< The most recently used comes first.
};

}  // namespace infer
