#include "engine/planner.hpp"

#include <algorithm>
#include <future>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "engine/checking/known_answers.hpp"
#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/builder/adoption.hpp"

namespace infer {
namespace {

/// Gives `make` the graph in symbols of its own. Each attempt but the last pins one, or finds that it follows from
/// others.
GuardedPlan with_own_symbols(Graph graph, SymbolValues values, const auto& make) {
  const std::set<int> sides = symbols_of_sides(graph);
  for (Guards guards;;) {
    const auto symbols = std::make_shared<Symbols>(Symbols::Purpose::Plan, std::vector(values.begin(), values.end()));
    symbols->share_class(sides);
    graph = adopted(std::move(graph), *symbols);
    symbols->throw_on_fewer_unknowns();
    std::shared_ptr<const Plan> plan;
    try {
      plan = make(graph, symbols);
    } catch (const FewerUnknowns&) {  // NOLINT(bugprone-empty-catch): the next attempt starts from what is known now.
    }
    symbols->freeze();
    guards.symbols.push_back(symbols);
    std::ranges::copy(symbols->guards(), std::back_inserter(guards.all));
    if (plan) return {std::move(guards), std::move(plan)};
  }
}

}  // namespace

Planner::Planner(Device device, PassOptions passes, ExecutionOptions execution, Logger log)
    : device_(std::move(device)), passes_(std::move(passes)), execution_(execution), log_(std::move(log)) {}

GuardedExecutable Planner::load(const Graph& imported, SymbolValues values, const Selector& selector,
                                bool avoids_halves) {
  const Progress progress(log_);
  PassOptions passes = passes_;
  passes.avoids_halves = avoids_halves;
  progress.say("looking for a saved plan");
  std::unique_lock lock(hashes_mutex_);
  const SavedPlans saved(device_, imported, selector, passes, hashes_);
  lock.unlock();
  const std::optional<GuardedPlan> found = saved.find(values);

  Families families;
  const auto make = [&](const Graph& graph, const auto& symbols) {
    progress.say("optimising the graph");
    selector.pin_tuned_sizes(graph);
    Graph optimized = run_passes(graph, selector, passes);
    families = families_of(optimized);
    progress.say("writing kernels");
    return make_plan(std::move(optimized), selector, symbols);
  };
  const auto [guards, plan] = found ? *found : with_own_symbols(imported, values, make);
  progress.say("building kernels and loading weights");
  // The trials are built beside the plan, which is neither saved nor run until they have passed.
  std::future<void> trials;
  if (!found) trials = std::async(std::launch::async, [&] { require_right_families(device_, selector, families); });
  std::optional<Executable> executable;
  try {
    executable.emplace(device_, plan, execution_, shared_, values);
  } catch (const HalfOverflow&) {
    if (avoids_halves) throw;
  }
  if (!found) {
    trials.get();
    saved.add({guards, plan});
  }
  if (executable) return {guards, std::move(*executable)};

  log_(Severity::Warning, "some weights are too large for f16, so the model runs in floats");
  // Other sizes might have stored those weights as floats anyway.
  GuardedExecutable wide = load(imported, values, selector, true);
  std::ranges::copy(guards.symbols, std::back_inserter(wide.guards.symbols));
  std::ranges::copy(guards.all, std::back_inserter(wide.guards.all));
  return wide;
}

}  // namespace infer
