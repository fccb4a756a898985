#include "embedded/panel_gemm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/portable/families.hpp"
#include "gpu_backend/portable/panels.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

/// A panel of this depth fills half of a first-level cache of 32 KB.
constexpr int kMostWords = 256;
/// Their sums take twelve of AVX2's sixteen registers.
constexpr int kMostStripRows = 6;

/// The most that a tile may have. It is also what the tuner varies.
struct Limits {
  int rows;
  int columns;
};

int rounded_part(int64_t extent, int64_t most, int64_t multiple) {
  return static_cast<int>(round_up(even_part(extent, most), multiple));
}

GridKernel generate(const Problem& problem, Limits limits) {
  const Contraction contraction(problem.graph, problem.region.products[0]);
  // A tile's size is part of the code, so for an open extent it is that of the greatest value, or the limit.
  const auto part = [&](Extent extent, int64_t most, int64_t multiple) {
    return rounded_part(extent.is_open() ? std::min(extent.range().high, most) : int64_t{extent}, most, multiple);
  };
  const int strip = part(contraction.rows(), kMostStripRows, 1);
  const int rows = part(contraction.rows(), limits.rows, strip);
  const int steps_in_word = is_float(problem.graph[problem.region.products[0]].type) ? 1 : 2;
  // One strip copies no panel, and so can stream far down each.
  const int depth = part(contraction.depth(), kMostWords * steps_in_word * (rows == strip ? 4 : 1), 8);
  const Extent row_tiles = contraction.batches() * ceil_div(contraction.rows(), rows);
  // Wide tiles copy the left operand least often, but each core needs a few.
  const int64_t all_columns = contraction.columns().typical();
  const int64_t share = ceil_div(all_columns, ceil_div(2 * problem.device.compute_units, row_tiles.typical()));
  const int columns = rounded_part(all_columns, std::min<int64_t>(limits.columns, share), kPanelColumns);

  // The skeleton stops at the last strip, panel and vector that hold anything, so no index runs past those.
  Snippet snippet = product_functions(problem.graph, problem.region,
                                      {.steps = 8,
                                       .columns = kPanelColumns,
                                       .results = kPanelColumns,
                                       .most_rows = strip,
                                       .most_columns = kPanelColumns,
                                       .most_steps = 8,
                                       .packs_bytes = false});
  snippet.define("STRIP_ROWS", strip);
  snippet.define("TILE_ROWS", rows);
  snippet.define("TILE_PANELS", columns / kPanelColumns);
  snippet.define("TILE_DEPTH", depth);
  snippet.define("STEPS_IN_WORD", steps_in_word);
  snippet.text += kPanelGemmSource;
  return {std::move(snippet), row_tiles * ceil_div(contraction.columns(), columns), 1};
}

}  // namespace

std::vector<Configuration> panel_gemm(const Problem& problem) {
  if (problem.device.kind != DeviceInfo::Kind::Cpu || !suits_panels(problem)) return {};
  std::vector<Configuration> configurations;
  for (const Limits limits : {Limits{100, 256}, Limits{50, 256}, Limits{200, 64}}) {
    configurations.push_back({.name = fmt::format("panels {}x{}", limits.rows, limits.columns),
                              .weights = weights_by_panel(problem.graph, problem.region.products[0], kPanelColumns, 1),
                              .generate = [limits](const Problem& ready) { return generate(ready, limits); }});
  }
  return configurations;
}

}  // namespace infer
