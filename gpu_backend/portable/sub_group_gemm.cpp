#include "embedded/sub_group_gemm.hpp"

#include <fmt/core.h>

#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/portable/families.hpp"
#include "gpu_backend/portable/panels.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

constexpr int kLanes = 16;
/// A tile's columns, and the steps in one round of its loop.
constexpr int kSpan = 2 * kLanes;

GridKernel generate(const Problem& problem, int rows) {
  const Contraction contraction(problem.graph, problem.region.products[0]);
  Snippet snippet = product_functions(
      problem.graph, problem.region,
      {.steps = 2, .columns = 2, .results = 2, .most_rows = rows, .most_columns = kSpan, .most_steps = kSpan});
  snippet.define("TILE_ROWS", rows);
  snippet.text += kSubGroupGemmSource;
  const Extent tiles =
      contraction.batches() * ceil_div(contraction.rows(), rows) * ceil_div(contraction.columns(), kSpan);
  return {std::move(snippet), tiles, kLanes};
}

}  // namespace

std::vector<Configuration> sub_group_gemm(const Problem& problem) {
  if (!problem.device.has_intel_sub_groups || problem.options.portable || !suits_panels(problem)) return {};
  const ValueId product = problem.region.products[0];
  if (!is_float(problem.graph[product].type)) return {};
  std::vector<Configuration> configurations;
  for (const int rows : {8, 4}) {
    configurations.push_back({.name = fmt::format("sub-groups {}x{}", rows, kSpan),
                              .weights = weights_by_panel(problem.graph, product, kSpan, 1),
                              .generate = [rows](const Problem& ready) { return generate(ready, rows); }});
  }
  return configurations;
}

}  // namespace infer
