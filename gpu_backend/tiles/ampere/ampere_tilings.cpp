#include "gpu_backend/tiles/ampere/ampere_tilings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace infer {
namespace {

constexpr int64_t kWarps = kWorkers / 32;
constexpr int64_t kTallestTile = 128;
/// Of a warp. Their sums take half of its registers.
constexpr int64_t kMostRowBlocks = 4;
constexpr int64_t kStageSlices = 4;

/// A stage has the weights that a warp holds, and loads the next one's as it uses them. The assembler makes it wait for
/// all of those at once, so it has no branch, and several steps where those are short.
void choose_stages(const ProductSizes& sizes, Tiling& tiling) {
  const int64_t most = kStageSlices / (sizes.slices / tiling.depth_warps);
  if (!tiling.has_halo) {
    tiling.stage_down = largest_divisor(sizes.steps(), most);
    return;
  }
  tiling.stage_across = largest_divisor(sizes.slides[kX].taps, most);
  if (tiling.stage_across == sizes.slides[kX].taps)
    tiling.stage_down = largest_divisor(sizes.slides[kY].taps, most / tiling.stage_across);
}

/// In cycles of a multiprocessor, which `sharing` groups keep busy.
double cycles_of_box(const ProductSizes& sizes, const Tiling& tiling, double sharing) {
  constexpr double kBytesPerCycle = 26;
  constexpr double kLatency = 900;
  constexpr double kCyclesPerLoad = 150;
  constexpr double kCyclesPerBlock = 600;
  constexpr double kCyclesPerSwap = 150;
  const InnerLoop loop(sizes, tiling);
  const auto blocks = static_cast<double>(loop.row_blocks);
  const auto depth_warps = static_cast<double>(tiling.depth_warps);
  const double slices = static_cast<double>(sizes.steps() * sizes.slices) / depth_warps;
  const auto loads = static_cast<double>(source_loads(sizes, tiling));
  const double bytes = loads * static_cast<double>(source_bytes(sizes, tiling) * sizes.slices) / 4 +
                       static_cast<double>(sizes.steps() * tiling.step_bytes);

  // Rows and weights pass through the first cache, 128 bytes a cycle, which takes longer than to multiply them.
  const double summing = slices * kWarps * (blocks * 4.5 + 9) + bytes / 128 + loads * kCyclesPerLoad / 2;
  const double waiting = kLatency * std::max(loads / static_cast<double>(loop.entries - 1),
                                             slices / static_cast<double>(loop.held_slices));
  const double one_warp = slices * (blocks * 40 + 30) + loads * kCyclesPerLoad;
  const double finishing =
      std::max(blocks / depth_warps, 1.0) * kCyclesPerBlock + std::log2(depth_warps) * (blocks + 1) * kCyclesPerSwap;
  return std::max({summing * sharing, bytes / kBytesPerCycle * sharing, waiting, one_warp}) + finishing;
}

/// Joins boxes, and estimates the time.
void estimate_tiles(const ProductSizes& sizes, Tiling& tiling, int64_t groups) {
  constexpr double kCyclesPerTile = 4000;
  constexpr double kCyclesOfClaim = 1500;
  constexpr double kLongestTileCycles = 60000;
  tiling.boxes = 1;
  const double waves = static_cast<double>(tile_count(sizes, tiling)) / static_cast<double>(groups);
  // Groups claim tiles whether or not their neighbours are busy, so even a few tiles meet.
  const double box = cycles_of_box(sizes, tiling, std::min<double>(1 + 2 * waves, kGroupsOnMultiprocessor));
  if (InnerLoop(sizes, tiling).joins_boxes) {
    const auto most = static_cast<int64_t>(std::min(kLongestTileCycles / box, waves));
    tiling.boxes = even_part(ceil_div(sizes.extents[kX], tiling.box[kX]), std::max<int64_t>(most, 1));
  }
  // With more than half of the groups, tiles wait to be claimed until the layer before is done.
  tiling.cycles = kCyclesOfClaim * std::clamp(2 * waves - 1, 0.0, 1.0) +
                  cycles_in_waves(sizes, tiling, box * static_cast<double>(tiling.boxes) + kCyclesPerTile, groups);
}

}  // namespace

InnerLoop::InnerLoop(const ProductSizes& sizes, const Tiling& tiling)
    : row_blocks(tiling.most_rows / 16 * (tiling.width / kWarpColumns) * tiling.depth_warps / kWarps),
      held_slices(tiling.stage_steps() * sizes.slices / tiling.depth_warps) {
  constexpr int64_t kMostJoinedSteps = 9;
  const bool has_registers = row_blocks < kMostRowBlocks;
  // The largest tile is never short of work.
  if (!has_registers && tiling.depth_warps == 1 && held_slices == kStageSlices) held_slices /= 2;
  // A warp with one slice of a small box has too little to do between two barriers.
  if (has_registers && tiling.depth_warps == 4 && !tiling.has_halo)
    entries_at_once = largest_divisor(tiling.stage_down, kTallestTile / tiling.most_rows);
  // A tile with a single load may fill the ring with it, and never touches the second entry.
  entries = std::clamp<int64_t>(kRingBytes / tiling.box_bytes, 2, 3 + 2 * entries_at_once);
  // The loads of the next box must last through the epilogue.
  joins_boxes =
      has_registers && tiling.depth_warps == 1 && tiling.most_rows == kTallestTile && sizes.steps() <= kMostJoinedSteps;
}

std::vector<Tiling> ampere_tilings(const PixelProduct& product, int64_t groups, bool /*shares_weights*/) {
  // Rows, columns and depth warps.
  constexpr auto kForms = std::to_array<std::array<int64_t, 3>>({{128, 128, 1},
                                                                 {128, 64, 1},
                                                                 {128, 64, 2},
                                                                 {128, 32, 1},
                                                                 {128, 32, 4},
                                                                 {64, 128, 1},
                                                                 {64, 128, 2},
                                                                 {64, 64, 1},
                                                                 {64, 64, 4},
                                                                 {64, 32, 4},
                                                                 {32, 128, 1},
                                                                 {32, 64, 4},
                                                                 {32, 32, 4}});
  const ProductSizes sizes = product.typical_sizes();
  const int64_t columns = sizes.extents[kChannel];
  std::vector<Tiling> tilings;
  for (const auto& [most_rows, width, depth_warps] : kForms) {
    if (sizes.groups > 1 ? columns % width != 0 : width >= 2 * round_up(columns, kWarpColumns)) continue;
    if (sizes.slices % depth_warps != 0) continue;
    for (const bool has_halo : {false, true}) {
      Tiling form{.width = width, .has_halo = has_halo, .depth_warps = depth_warps, .most_rows = most_rows};
      // Such a tile joins no boxes. Each worker locates one row.
      const bool has_one_load = depth_warps > 1 && source_loads(sizes, form) == 1;
      form.box_bytes = has_one_load ? kWorkers * kRowBytes : kRingBytes / 2;
      std::optional<Tiling> tiling = with_best_box(sizes, form);
      if (!tiling) continue;
      tiling->box_bytes = has_halo ? source_bytes(sizes, *tiling) : most_rows * kRowBytes;
      tiling->step_bytes = sizes.slices * kSliceBytes * width;
      choose_stages(sizes, *tiling);
      estimate_tiles(sizes, *tiling, groups);
      tilings.push_back(*tiling);
    }
  }
  return tilings;
}

Tiling refitted_on_ampere(const Tiling& tiling, const ProductSizes& sizes, int64_t groups) {
  Tiling refitted = with_best_box(sizes, tiling).value_or(tiling);
  estimate_tiles(sizes, refitted, groups);
  return refitted;
}

}  // namespace infer
