#include "gpu_backend/tiles/products/strip_tiling.hpp"

#include <algorithm>

namespace infer {
namespace {

/// The instructions of one worker.
int64_t strip_instructions(const ProductSizes& sizes, int64_t strip) {
  constexpr int64_t kForPixel = 8;
  constexpr int64_t kForStrip = 70;
  constexpr int64_t kForRow = 12;
  const Sliding& across = sizes.slides[kX];
  const int64_t loads = std::min((strip - 1) * across.stride + 1 + across.halo(), strip * across.taps);
  return sizes.slides[kY].taps * (3 * loads + across.taps * (2 * strip + 1) + kForRow) + strip * kForPixel + kForStrip;
}

/// Joins boxes, and estimates the time.
void estimate_strips(const ProductSizes& sizes, Tiling& tiling, const Architecture::Strips& limits, int64_t groups) {
  constexpr int64_t kBytesPerCycle = 36;
  constexpr int64_t kCyclesPerBox = 300;
  constexpr int64_t kCyclesPerTile = 400;
  constexpr int64_t kShortestTileCycles = 2200;  // Those of claiming the next.
  constexpr int64_t kLongestTileCycles = 8000;
  const int64_t rounds = ceil_div(tiling.rows() / tiling.strip, kWorkers / (tiling.width / 2));
  // Two warps share each scheduler.
  const int64_t box = std::max(rounds * 2 * strip_instructions(sizes, tiling.strip) + kCyclesPerBox,
                               (source_bytes(sizes, tiling) + tiling.rows() * tiling.row_bytes()) / kBytesPerCycle);
  tiling.boxes = 1;
  if (limits.joins_boxes) {
    const int64_t most = std::min(kLongestTileCycles / box, tile_count(sizes, tiling) / groups);
    tiling.boxes = even_part(ceil_div(sizes.extents[kX], tiling.box[kX]), std::max<int64_t>(most, 1));
  }
  const int64_t shortest = tile_count(sizes, tiling) > groups ? kShortestTileCycles : 0;
  const int64_t tile = std::max(box * tiling.boxes + kCyclesPerTile, shortest);
  tiling.cycles = cycles_in_waves(sizes, tiling, static_cast<double>(tile), groups);
}

}  // namespace

std::optional<Tiling> strip_tiling(const ProductSizes& sizes, int64_t width, int64_t strip,
                                   const Architecture::Strips& limits, int64_t groups) {
  Tiling tiling{.width = width,
                .has_halo = true,
                .strip = strip,
                .step_bytes = width * size_of(DataType::F32),
                .slot_columns = width,
                .stage_across = sizes.slides[kX].taps,
                .stage_down = sizes.slides[kY].taps,
                .keeps_weights = true};
  if (tiling.stage_steps() * tiling.step_bytes > limits.weight_bytes) return std::nullopt;
  const int64_t most_strips = limits.result_bytes / (strip * tiling.row_bytes());
  const int64_t strips_across = ceil_div(sizes.extents[kX], strip);
  std::optional<Tiling> best;
  for (int64_t across = 1; across <= std::min(strips_across, most_strips); ++across) {
    for (int64_t images = 1; images <= std::min({sizes.extents[kImage], kMostImages, most_strips / across}); ++images) {
      for (int64_t down = 1; down <= std::min(sizes.extents[kY], most_strips / across / images); ++down) {
        tiling.box = {width, across * strip, images, down};
        const BoxSize loaded = source_box(sizes, tiling);
        if (std::ranges::max(loaded) > kLongestBoxSide || source_bytes(sizes, tiling) > limits.source_bytes) break;
        tiling.box_bytes = round_up(source_bytes(sizes, tiling), limits.page_bytes);
        estimate_strips(sizes, tiling, limits, groups);
        if (!best || tiling.cycles < best->cycles) best = tiling;
      }
    }
  }
  return best;
}

}  // namespace infer
