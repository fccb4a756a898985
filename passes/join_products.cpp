// Where one kernel can do two products, the first one's result need not go to memory. They are a gate and its values,
// or a convolution and the pointwise or depthwise one that follows it. Nor need the result before a rotary embedding
// or a max pooling, or the sum of a product's parts before an image norm.

#include <set>

#include "passes/passes.hpp"

namespace infer {
namespace {

bool adds_few_parts(const Graph& graph, const Region& region) {
  constexpr int64_t kMostParts = 4;
  if (!region.products.empty() || region.reductions.size() != 1) return false;
  const Node& sum = graph[region.reductions[0]];
  return surely_at_most(element_count(reduced_extents(*sum.as<Reduce>(), graph[sum.inputs[0]].shape)), kMostParts);
}

bool is_fused_norm(const Graph& graph, const Region& region, const Target& target) {
  const std::optional<ImageNorm> norm = image_norm_in(graph, region);
  return norm && target.fuses_norm(graph, *norm);
}

}  // namespace

Graph join_products(Graph graph, const Target& target) {
  const Uses uses(graph);
  const std::vector<Region> regions = regions_of(graph);
  RegionReaders readers = readers_among(regions);
  for (const Region& first : regions) {
    Node& result = graph[first.root];
    const std::set<ValueId>& own_readers = readers[first.root];
    const bool is_product = first.products.size() == 1;
    if (!(is_product || adds_few_parts(graph, first)) || own_readers.size() != 1 || uses.is_output(first.root) ||
        result.storage.place) {
      continue;
    }
    const Region second = region_of(graph, *own_readers.begin());
    if (second.products.size() > 1 || target.is_tuned(graph, first) || target.is_tuned(graph, second)) continue;
    result.is_stored = false;
    const Region both = region_of(graph, second.root);
    result.is_stored = !(is_product ? target.joins_products(graph, both) : is_fused_norm(graph, both, target));
  }
  return graph;
}

}  // namespace infer
