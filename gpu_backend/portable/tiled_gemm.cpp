#include "embedded/tiled_gemm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/portable/families.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

struct GemmTiling {
  int rows;
  int columns;
  int depth;
  int row_blocks;
  int column_blocks;
  double efficiency;  ///< The share of a GPU's arithmetic that it reaches when there are tiles enough.
  bool keeps_halves = false;

  int64_t group_size() const { return rows / 4 / row_blocks * (columns / 4 / column_blocks); }
  int64_t local_bytes() const { return int64_t{keeps_halves ? 2 : 4} * depth * (rows + columns + 4); }
  Extent tiles(const Contraction& problem) const {
    return problem.batches() * ceil_div(problem.rows(), rows) * ceil_div(problem.columns(), columns);
  }
};

constexpr std::array kTilings{
    GemmTiling{128, 128, 16, 2, 2, 0.7}, GemmTiling{64, 128, 16, 2, 2, 0.665}, GemmTiling{128, 64, 16, 2, 2, 0.65},
    GemmTiling{32, 256, 16, 2, 2, 0.66}, GemmTiling{64, 64, 16, 1, 1, 0.45},   GemmTiling{32, 32, 32, 1, 1, 0.25},
};

double estimated_time(const GemmTiling& tiling, const Contraction& problem, const DeviceInfo& device) {
  const int64_t waves = ceil_div(tiling.tiles(problem).typical(), device.compute_units);
  return static_cast<double>(waves * tiling.rows * tiling.columns) / tiling.efficiency;
}

GridKernel generate(const Problem& problem, const GemmTiling& tiling) {
  Snippet snippet = product_functions(problem.graph, problem.region,
                                      {.steps = 4,
                                       .columns = 4,
                                       .results = 4,
                                       .most_rows = tiling.rows,
                                       .most_columns = tiling.columns,
                                       .most_steps = tiling.depth,
                                       .keeps_halves = tiling.keeps_halves});
  snippet.define("TILE_ROWS", tiling.rows);
  snippet.define("TILE_COLUMNS", tiling.columns);
  snippet.define("TILE_DEPTH", tiling.depth);
  // On a CPU unrolling only lengthens the build, and so it does where bytes may have to be multiplied one by one.
  const bool is_cpu = problem.device.kind == DeviceInfo::Kind::Cpu;
  const bool has_long_steps =
      !is_float(problem.graph[problem.region.products[0]].type) && !has_ptx(problem.device, problem.options);
  snippet.define("UNROLLED_STEPS", is_cpu || has_long_steps ? 1 : tiling.depth);
  snippet.define("UNROLLED_MOVES", is_cpu ? 1 : tiling.depth);
  snippet.define("SLICES", tiling.local_bytes() * 2 <= problem.device.local_memory_bytes ? 2 : 1);
  snippet.define("ROW_BLOCKS", tiling.row_blocks);
  snippet.define("COLUMN_BLOCKS", tiling.column_blocks);
  snippet.text += kTiledGemmSource;
  const Extent tiles = tiling.tiles(Contraction(problem.graph, problem.region.products[0]));
  return {std::move(snippet), tiles, tiling.group_size()};
}

}  // namespace

int64_t tiled_gemm_parts(const Graph& graph, ValueId product, const DeviceInfo& device, const KernelOptions& options) {
  const Node& node = graph[product];
  const Contraction problem(graph, product);
  const bool has_one_batch = node.is<Conv>() ? problem.batches() == 1 : graph[node.inputs[1]].rank() == 2;
  // The matrix-vector family splits a few rows by itself.
  if (device.kind == DeviceInfo::Kind::Cpu || node.is_constant || !has_one_batch || problem.rows().typical() <= 8 ||
      problem.columns().typical() < 8 || (node.type != DataType::F32 && node.type != DataType::I32)) {
    return 1;
  }
  // It takes three large tiles to keep one of NVIDIA's multiprocessors busy. Other makers count smaller units.
  int64_t results_per_unit = device.cuda_capability > 0 ? 3 * 128 * 64 : 2048;
  // Tensor cores are done so soon that storing the parts pays only where most of them would be idle.
  if (ptx_capability(device, options) >= 80 && may_use_tensor_cores(node)) results_per_unit = 64 * 64;
  const int64_t enough_results = device.compute_units * results_per_unit;
  constexpr int64_t kMostParts = 16;
  constexpr int64_t kLeastDepth = 256;
  int64_t parts = 1;
  for (int64_t more = 2; more <= kMostParts; more *= 2) {
    if (element_count(node.shape).typical() * more <= enough_results &&
        packed_depth(graph, product).typical() / more >= kLeastDepth &&
        surely_multiple(problem.channels(), more * 16)) {
      parts = more;
    }
  }
  return parts;
}

std::vector<Configuration> tiled_gemm(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!has_product_functions(graph, region)) return {};
  const Contraction contraction(graph, region.products[0]);
  // With so few columns, as in a depthwise convolution, nearly all of a tile would be waste.
  if (contraction.columns().typical() < 8) return {};

  std::vector tilings(kTilings.begin(), kTilings.end());
  std::ranges::stable_sort(
      tilings, {}, [&](const GemmTiling& tiling) { return estimated_time(tiling, contraction, problem.device); });
  // Halves save local memory and its traffic, which pays only where a multiply-add can widen them for nothing.
  const Node& product = graph[region.products[0]];
  if (device.has_halves && product.precision == Precision::F16 &&
      (product.type == DataType::F32 || product.type == DataType::F16)) {
    for (GemmTiling tiling : std::vector(tilings)) {
      tiling.keeps_halves = true;
      tilings.push_back(tiling);
    }
  }
  std::vector<Configuration> configurations;
  for (const GemmTiling& tiling : tilings) {
    if (tiling.group_size() > device.largest_work_group || tiling.local_bytes() > device.local_memory_bytes) continue;
    configurations.push_back(
        {.name = fmt::format("gemm {}{}x{}", tiling.keeps_halves ? "halves " : "", tiling.rows, tiling.columns),
         .weights = weights_for_loads(graph, region.products[0], 4),
         .generate = [tiling](const Problem& ready) { return generate(ready, tiling); }});
  }
  return configurations;
}

}  // namespace infer
