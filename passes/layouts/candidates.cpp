#include "passes/layouts/candidates.hpp"

#include <algorithm>
#include <utility>

namespace infer {
namespace {

/// All orders of the axes are tried, so their number is bounded.
constexpr int kMostAxes = 5;

Layout inherited_layout(const Graph& graph, const Region& region) {
  const auto similar = std::ranges::find_if(region.inputs, [&](ValueId value) {
    const Node& input = graph[value];
    return !input.is_constant && input.rank() == graph[region.root].rank() && !input.storage.layout.is_row_order();
  });
  return similar != region.inputs.end() ? graph[*similar].storage.layout : Layout();
}

/// A layout of the root that spares a strict reader its copy. Behind a view, that may be any order of its axes:
/// attention's heads are best written next to each other, for the layer that joins them.
std::optional<Layout> layout_for(Graph& graph, const Region& region, const Demand& demand, const Reader& reader,
                                 const Layout& natural) {
  Node& root = graph[region.root];
  const auto suits = [&](const Layout& layout) {
    const Layout before = std::exchange(root.storage.layout, layout);
    const double loss = loss_of(graph, demand, reader);
    root.storage.layout = before;
    return loss == 0;
  };
  if (demand.value == region.root) return demand.storage.layout;
  if (suits(natural)) return natural;

  // A product's kernel writes its columns side by side.
  const bool keeps_last = !region.products.empty();
  if (root.rank() > kMostAxes || root.rank() < 2 || (keeps_last && graph[region.products[0]].is<Conv>())) return {};
  std::vector<Layout::Level> order(root.rank());
  for (int axis = 0; Layout::Level & level : order) level.axis = axis++;
  do {
    if (suits(Layout(order))) return Layout(order);
  } while (
      std::ranges::next_permutation(order.begin(), order.end() - (keeps_last ? 1 : 0), {}, &Layout::Level::axis).found);
  return {};
}

}  // namespace

std::vector<Layout> candidate_layouts(Graph& graph, const Region& region, std::span<const Demand* const> demands,
                                      const Target& target) {
  const Target::Preference own = region.products.empty() ? Target::Preference{.result = inherited_layout(graph, region)}
                                                         : target.preference(graph, region.products.back());
  if (own.is_forced) return {own.result};

  // A value with very many readers would otherwise take quadratic time.
  constexpr size_t kMostCandidates = 12;
  std::vector<Layout> layouts;
  const auto add = [&](const std::optional<Layout>& layout) {
    if (layout && layouts.size() < kMostCandidates && std::ranges::count(layouts, *layout) == 0) {
      layouts.push_back(*layout);
    }
  };
  for (const Demand* demand : demands) {
    const auto strict = std::ranges::find_if(demand->readers, &Reader::is_strict);
    if (strict != demand->readers.end()) add(layout_for(graph, region, *demand, *strict, own.result));
  }
  add(own.result);

  // A kernel that is strict about what it reads is so about what it writes.
  if (own.operand || region.products.size() > 1) return layouts;
  const Node& root = graph[region.root];
  for (int axis = root.rank(); axis-- > 0;) {
    if (root.shape[axis].typical() >= kRunLength) add(Layout::innermost(root.rank(), axis));
  }
  return layouts;
}

}  // namespace infer
