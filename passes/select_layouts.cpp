// Chooses the layouts and reorders with which the whole graph moves the fewest bytes, by the estimates of walk.hpp.
//
// From the outputs backwards, each candidate layout of a value learns what it would cost the kernels after it, if they
// chose their own layouts well. From the inputs forwards, each value then takes its cheapest. That is exact for a
// chain, and where branches join, each is weighed by itself. Inputs and outputs stay in row order.

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

#include "graph/analysis/lines.hpp"
#include "passes/layouts/candidates.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// The estimates are rough, so the likeliest layout gives way only if another saves this share of the value's size.
constexpr double kLeastSaving = 0.125;

class LayoutSearch {
 public:
  LayoutSearch(Graph& graph, const std::vector<Demand>& demands, const Target& target)
      : graph_(graph), target_(target), options_(graph.size()), demands_on_(graph.size()) {
    for (const Demand& demand : demands) {
      for (const Walk& source : stored_walks(graph, walk_in_order(graph, demand.value, demand.storage.layout))) {
        demands_on_[source.value].push_back(&demand);
      }
    }
  }

  void run(const std::vector<Region>& regions) {
    const Uses uses(graph_);
    for (const Region& region : regions) list_options(region, uses);
    for (const Region& region : std::views::reverse(regions)) {
      charge_demands(region.root);
      charge_inputs(region);
    }
    for (const Region& region : regions) choose(region);
  }

 private:
  struct Option {
    Layout layout;
    double cost = 0;  ///< Of all that comes after the value. Only the differences between its options mean anything.
  };

  Layout& layout_of(ValueId value) { return graph_[value].storage.layout; }
  bool is_open(ValueId value) const { return options_[value].size() > 1; }

  void list_options(const Region& region, const Uses& uses) {
    const Node& root = graph_[region.root];
    std::vector<Option>& options = options_[region.root];
    // An earlier pass may have chosen already.
    if (root.is_constant || root.is<Reorder>() || root.is<Forest>() || root.is<Recurrence>() || line_axis(root) ||
        uses.is_output(region.root) || !root.storage.layout.is_row_order()) {
      return options.push_back({root.storage.layout});
    }
    for (Layout& layout : candidate_layouts(graph_, region, demands_on_[region.root], target_)) {
      options.push_back(
          {std::move(layout), options.empty() ? 0 : kLeastSaving * static_cast<double>(root.stored_bytes().typical())});
    }
    layout_of(region.root) = options[0].layout;
  }

  void charge_demands(ValueId value) {
    if (!is_open(value)) return;
    for (Option& option : options_[value]) {
      layout_of(value) = option.layout;
      for (const Demand* demand : demands_on_[value]) {
        const auto [without_copy, of_copy] = costs_of(graph_, *demand, target_);
        option.cost += std::min(without_copy, of_copy);
      }
    }
    layout_of(value) = options_[value][0].layout;
  }

  /// Adds to each option of an input what the region and all after it would cost at best.
  void charge_inputs(const Region& region) {
    if (std::ranges::none_of(region.inputs, [&](ValueId input) { return is_open(input); })) return;
    std::map<Option*, double> least;
    double cheapest = std::numeric_limits<double>::infinity();
    for (const Option& own : options_[region.root]) {
      const auto [root, inputs] = walks_of(graph_, region, own.layout);
      const double ahead = own.cost + traffic(graph_, root, own.layout);
      cheapest = std::min(cheapest, ahead);
      for (const Walk& walk : inputs) {
        for (Option& option : options_[walk.value]) {
          const double cost = ahead + traffic(graph_, walk, option.layout);
          double& best = least.try_emplace(&option, cost).first->second;
          best = std::min(best, cost);
        }
      }
    }
    // What all have in common is left out, or it would double at each fork.
    for (const auto& [option, cost] : least) option->cost += cost - cheapest;
  }

  void choose(const Region& region) {
    if (!is_open(region.root)) return;
    std::vector<Option>& options = options_[region.root];
    for (Option& option : options) {
      const auto [root, inputs] = walks_of(graph_, region, option.layout);
      option.cost += traffic(graph_, root, option.layout) + traffic(graph_, inputs);
    }
    layout_of(region.root) = std::ranges::min_element(options, {}, &Option::cost)->layout;
  }

  Graph& graph_;
  const Target& target_;
  std::vector<std::vector<Option>> options_;
  std::vector<std::vector<const Demand*>> demands_on_;
};

/// Gives each demand its copy where that costs less than its readers would lose.
Graph with_reorders(const Graph& graph, const std::vector<Demand>& demands, const Target& target) {
  std::multimap<ValueId, std::pair<size_t, Storage>> copies;  // By product.
  for (const Demand& demand : demands) {
    if (const auto [without_copy, of_copy] = costs_of(graph, demand, target); without_copy <= of_copy) continue;
    for (const Reader& reader : demand.readers) {
      if (loss_of(graph, demand, reader) > 0) copies.emplace(reader.product, std::pair(reader.operand, demand.storage));
    }
  }
  Reorders reorders;
  return rewrite(graph, [&](Value copy, ValueId original) {
    for (auto [entry, end] = copies.equal_range(original); entry != end; ++entry) {
      const auto& [operand, storage] = entry->second;
      copy = with_input(copy, operand, reorders.find_or_add(copy.input(operand), storage));
    }
    return copy;
  });
}

}  // namespace

Graph select_layouts(Graph graph, const Target& target) {
  const std::vector<Region> regions = regions_of(graph);
  const std::vector<Demand> demands = demands_of(graph, regions, target);
  LayoutSearch(graph, demands, target).run(regions);
  return with_reorders(graph, demands, target);
}

}  // namespace infer
