#include "graph/analysis/image_windows.hpp"
#include "graph/analysis/product_pairs.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Lets a reorder compute the weights' last maps itself, in place of reading them from a copy.
void absorb_maps(Graph& graph, const Uses& uses, ValueId reorder) {
  ValueId value = graph[reorder].inputs[0];
  while (graph[value].is<View>() && uses.is_single(value)) value = graph[value].inputs[0];
  if (graph[value].is<Map>() && uses.is_single(value) && region_of(graph, value).members.size() == 1) {
    graph[value].is_stored = false;
  }
}

}  // namespace

Graph reorder_weights(const Graph& graph, const Target& target) {
  std::vector<Target::Choice> wanted(graph.size());
  for (const Region& region : regions_of(graph)) {
    const bool is_pair =
        region.products.size() == 2 &&
        (has_twin_products(graph, region) || has_tail_product(graph, region) || windows_after_product(graph, region));
    if (region.products.size() != 1 && !is_pair) continue;
    const Target::Choice choice = target.select(graph, region);
    wanted[region.products[0]] = choice;
    if (is_pair) wanted[region.products[1]] = {.weights = choice.second_weights, .arithmetic = choice.arithmetic};
  }

  Reorders reorders;
  Graph result = rewrite(graph, [&](Value copy, ValueId original) {
    const std::optional<Storage>& storage = wanted[original].weights;
    if (!storage || !copy.input(1).node().is_constant) return copy;
    const Value weights = reorders.find_or_add(copy.input(1), *storage);
    weights.builder().graph()[weights.id()].precision = wanted[original].arithmetic;
    return with_input(copy, 1, weights);
  });

  const Uses uses(result);
  for (ValueId value = 0; value < result.size(); ++value) {
    if (result[value].is<Reorder>() && result[value].is_constant) absorb_maps(result, uses, value);
  }
  return result;
}

}  // namespace infer
