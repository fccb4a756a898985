// Where one kernel can do two products, the first one's result need not go to memory. They are a gate and its values,
// or a convolution and the pointwise one that follows it. Nor need the result before a rotary embedding.

#include <set>

#include "passes/passes.hpp"

namespace infer {

Graph join_products(Graph graph, const Target& target) {
  const Uses uses(graph);
  const std::vector<Region> regions = regions_of(graph);
  RegionReaders readers = readers_among(regions);
  for (const Region& first : regions) {
    Node& result = graph[first.root];
    const std::set<ValueId>& own_readers = readers[first.root];
    if (first.products.size() != 1 || own_readers.size() != 1 || uses.is_output(first.root) || result.storage.place)
      continue;
    const Region second = region_of(graph, *own_readers.begin());
    if (second.products.size() > 1 || target.is_tuned(graph, first) || target.is_tuned(graph, second)) continue;
    result.is_stored = false;
    const Region both = region_of(graph, second.root);
    result.is_stored = !target.joins_products(graph, both);
  }
  return graph;
}

}  // namespace infer
