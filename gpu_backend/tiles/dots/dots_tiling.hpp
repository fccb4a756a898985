#pragma once

#include <optional>

#include "gpu_backend/configuration.hpp"

namespace infer {

// dots_scratch.cl has these words' meanings.
inline constexpr int64_t kUnitColumns = 8;
inline constexpr int64_t kRunsInTurn = 32;
/// The steps that a worker stages at once.
inline constexpr int64_t kEighth = 8;

/// How a product with a few rows is shared out among tiles, and among a tile's rounds.
struct DotsTiling {
  bool is_packed;
  int64_t rows;
  int64_t runs;
  int64_t parts;
  int64_t turns;
  int64_t units;
  int64_t tile_units;

  int64_t run_steps() const { return is_packed ? 4 * kEighth : kEighth; }
  int64_t padded_runs() const { return parts * turns * kRunsInTurn; }
  int64_t padded_steps() const { return padded_runs() * run_steps(); }
  int64_t rounds() const { return ceil_div(tile_units, units) * parts; }
};

/// For a linear layer with at most so many rows, a power of two.
std::optional<DotsTiling> tile_dots(const Graph& graph, ValueId product, int64_t rows, const DeviceInfo& device);

}  // namespace infer
