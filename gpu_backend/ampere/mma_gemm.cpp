#include "gpu_backend/ampere/mma_gemm.hpp"

#include <algorithm>
#include <array>

#include "embedded/mma_gemm.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

struct MmaTiling {
  int rows;
  int columns;

  Extent tiles(const Contraction& problem) const {
    return problem.batches() * ceil_div(problem.rows(), rows) * ceil_div(problem.columns(), columns);
  }
  /// Loading a tile's two edges takes longer than multiplying them.
  int64_t cost(const Contraction& problem, const DeviceInfo& device) const {
    return ceil_div(tiles(problem).typical(), 2 * device.compute_units) * (rows + columns);
  }
};

std::string instruction(const Graph& graph, const Node& product) {
  if (product.precision == Precision::F16) return "m16n8k16.row.col.f32.f16.f16.f32";
  if (product.precision == Precision::TF32) return "m16n8k8.row.col.f32.tf32.tf32.f32";
  return fmt::format("m16n8k32.row.col.s32.{}8.{}8.s32", ptx_sign(graph[product.inputs[0]].type),
                     ptx_sign(graph[product.inputs[1]].type));
}

GridKernel generate(const Problem& problem, const MmaTiling& tiling) {
  const ValueId product = problem.region.products[0];
  const bool is_half = problem.graph[product].precision == Precision::F16;
  const int vector = is_half ? 8 : 4;
  ProductVectors vectors{vector, vector, 2, tiling.rows, tiling.columns, 4 * vector};
  vectors.makes_halves = is_half;
  Snippet snippet = product_functions(problem.graph, problem.region, vectors);
  snippet.define("TILE_ROWS", tiling.rows);
  snippet.define("TILE_COLUMNS", tiling.columns);
  snippet.define("IS_HALF", is_half ? 1 : 0);
  snippet.definitions["VECTOR_TYPE"] = fmt::format("FACTORS({})", vector);
  snippet.definitions["INSTRUCTION"] = fmt::format(R"("{}")", instruction(problem.graph, problem.graph[product]));
  snippet.definitions["SUM_OPERAND"] = is_float(problem.graph[product].type) ? R"("+f")" : R"("+r")";
  snippet.text += kMmaGemmSource;
  return {std::move(snippet), tiling.tiles(Contraction(problem.graph, product)), 128};
}

}  // namespace

std::vector<Configuration> mma_gemm(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (ptx_capability(device, options) < 80 || !has_product_functions(graph, region)) return {};
  const Node& product = graph[region.products[0]];
  const Contraction contraction(graph, region.products[0]);
  if (!may_use_tensor_cores(product) || contraction.columns().typical() < 8) return {};

  std::array tilings{MmaTiling{128, 64}, MmaTiling{64, 64}, MmaTiling{32, 32}};
  std::ranges::stable_sort(tilings, {},
                           [&](const MmaTiling& tiling) { return tiling.cost(contraction, problem.device); });
  std::vector<Configuration> configurations;
  for (const MmaTiling& tiling : tilings) {
    configurations.push_back({.name = fmt::format("mma {}x{}", tiling.rows, tiling.columns),
                              .weights = weights_for_loads(graph, region.products[0], 8),
                              .arithmetic = product.precision,
                              .generate = [tiling](const Problem& ready) { return generate(ready, tiling); }});
  }
  return configurations;
}

}  // namespace infer
