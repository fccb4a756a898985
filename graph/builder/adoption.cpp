#include "graph/builder/adoption.hpp"

#include <utility>

#include "graph/analysis/open_extents.hpp"
#include "graph/builder/builder.hpp"

namespace infer {

Graph adopted(Graph graph, Symbols& symbols) {
  if (!has_open_extents(graph)) return graph;
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  Builder builder(std::move(graph));
  for (Node& node : nodes) {
    if (node.is_constant) {
      builder.append(std::move(node));
    } else {
      builder.append_folded(with_extents(std::move(node), [&](Extent extent) { return symbols.adopt(extent); }));
    }
  }
  return std::move(builder).finish();
}

}  // namespace infer
