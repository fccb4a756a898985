#include "passes/passes.hpp"

namespace infer {

Graph select_kernels(Graph graph, const Target& target) {
  for (const Region& region : regions_of(graph)) graph[region.root].kernel = target.select(graph, region).kernel;
  return graph;
}

}  // namespace infer
