// Merges the convolutions of shortcuts.hpp where that saves time.

#include <algorithm>

#include "graph/analysis/pointwise.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"
#include "passes/shortcuts.hpp"

namespace infer {
namespace {

/// A branch that skips pixels may need a copy of the others. A small sum is better off with two short layers.
bool gains(const Graph& graph, const Node& sum, const Branches& branches, const Target& target) {
  constexpr double kBytesOfTrip = 4;  // Of a half, to memory and back.
  const auto elements = static_cast<double>(element_count(sum.shape).typical());
  const bool needs_no_copy =
      std::ranges::all_of(branches, [&](const Branch& one) { return target.may_read_parts(graph, one.product); });
  double saving = elements * kBytesOfTrip - target.launch_cost();
  for (const Branch& one : branches) {
    const Node& layer = graph[one.product];
    if (needs_no_copy || !skips_pixels(graph, layer)) continue;
    const Extents& weights = graph[layer.inputs[1]].shape;
    saving -= elements * kBytesOfTrip * static_cast<double>(weights[1]) / static_cast<double>(weights[0]) +
              target.launch_cost();
  }
  return saving > 0;
}

/// The layers that gain most have many pixels, and so few weights.
bool copies_many_weights(const Graph& graph, const Branches& branches, const Target& target) {
  constexpr int64_t kMostCopied = 1 << 18;
  int64_t weights = 0;
  for (const Branch& one : branches) weights += element_count(graph[graph[one.product].inputs[1]].shape).typical();
  return target.shares_weights() && weights > kMostCopied;
}

}  // namespace

Graph merge_shortcuts(const Graph& graph, const Target& target) {
  const Uses uses(graph);
  std::vector<Value> copies;
  const auto may_merge = [&](const Branch& one) {
    return !target.is_tuned_alone(graph, one.product) && (!one.bias || is_moderate_term(copies[*one.bias]));
  };
  return rewrite(graph, [&](Value copy, ValueId original) {
    const std::optional<Branches> branches = branches_of(graph, uses, original);
    const bool merges = branches && std::ranges::all_of(*branches, may_merge) &&
                        gains(graph, graph[original], *branches, target) &&
                        !copies_many_weights(graph, *branches, target);
    return copies.emplace_back(merges ? merged_sum(copy, *branches, copies) : copy);
  });
}

}  // namespace infer
