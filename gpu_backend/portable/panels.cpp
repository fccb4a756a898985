#include "gpu_backend/portable/panels.hpp"

#include "gpu_backend/codegen/product_functions.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {

bool suits_panels(const Problem& problem) {
  if (!has_product_functions(problem.graph, problem.region)) return false;
  const Contraction contraction(problem.graph, problem.region.products[0]);
  return contraction.columns().typical() >= kPanelColumns / 2 && contraction.rows() > 0;
}

}  // namespace infer
