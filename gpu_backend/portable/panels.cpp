#include "gpu_backend/portable/panels.hpp"

#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {

bool suits_panels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (region.products.size() != 1 || compute_type(graph[region.products[0]].type) != "float") return false;
  const Contraction contraction(graph, region.products[0]);
  return contraction.columns() >= kPanelColumns / 2 && contraction.depth() > 0 && contraction.rows() > 0;
}

Storage weights_by_panel(const Problem& problem, int64_t columns) {
  const ValueId product = problem.region.products[0];
  const Node& node = problem.graph[product];
  const int rank = problem.graph[node.inputs[1]].rank();
  std::vector<Layout::Level> levels;
  if (node.is<Conv>()) {
    levels.push_back({0});
    for (int axis = 2; axis < rank; ++axis) levels.push_back({axis});
    levels.insert(levels.end(), {{1}, {0, columns}});
  } else {
    for (int axis = 0; axis < rank - 2; ++axis) levels.push_back({axis});
    levels.insert(levels.end(), {{rank - 1}, {rank - 2}, {rank - 1, columns}});
  }
  return {weights_by_step(problem.graph, product, columns).type, Layout(levels)};
}

}  // namespace infer
