#include "embedded/matrix_vector.hpp"

#include <fmt/core.h>

#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/portable/families.hpp"
#include "gpu_backend/portable/panels.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

/// Each row has sums in every work-item, and takes one lane to store them.
constexpr int kMostRows = 8;

GridKernel matrix_vector_kernel(const Problem& problem, int lanes) {
  const Contraction contraction(problem.graph, problem.region.products[0]);
  Snippet snippet = product_functions(
      problem.graph, problem.region,
      {.steps = 4, .columns = 4, .results = 4, .most_rows = 1, .most_columns = kPanelColumns, .most_steps = 4});
  snippet.define("ROWS", contraction.rows());
  snippet.define("DEPTH_LANES", lanes);
  snippet.text += kMatrixVectorSource;
  return {std::move(snippet), contraction.batches() * ceil_div(contraction.columns(), kPanelColumns), 4 * lanes};
}

}  // namespace

std::vector<Configuration> matrix_vector(const Problem& problem) {
  if (!suits_panels(problem)) return {};
  const auto& [graph, region, device, options] = problem;
  const ValueId product = region.products[0];
  const Contraction contraction(graph, product);
  if (contraction.rows().is_open() || contraction.rows() > kMostRows) return {};

  const Storage weights = options.sharing == WeightSharing::Strict && device.kind != DeviceInfo::Kind::Cpu
                              ? weights_for_loads(graph, product, 4)
                              : weights_by_panel(graph, product, kPanelColumns, is_float(graph[product].type) ? 1 : 4);
  std::vector<Configuration> configurations;
  for (const int lanes : {64, 16, kMostRows}) {
    const int64_t local_bytes = contraction.rows() * lanes * kPanelColumns * size_of(DataType::F32);
    const bool has_idle_lanes = lanes > kMostRows && 4 * lanes > packed_depth(graph, product).typical();
    if (has_idle_lanes || 4 * lanes > device.largest_work_group || local_bytes > device.local_memory_bytes) continue;
    configurations.push_back(
        {.name = fmt::format("matrix-vector {}", lanes), .weights = weights, .generate = [lanes](const Problem& ready) {
           return matrix_vector_kernel(ready, lanes);
         }});
  }
  return configurations;
}

}  // namespace infer
