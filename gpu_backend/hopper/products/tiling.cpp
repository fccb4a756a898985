#include "gpu_backend/hopper/products/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "gpu_backend/hopper/machine/tile_records.hpp"

namespace infer {
namespace {

/// A box over more images waits for more of the layer before it.
constexpr int64_t kMostImages = 8;
/// The copy engine's limit.
constexpr int64_t kLongestBoxSide = 256;

bool fits(const PixelProduct& product, const Tiling& tiling) {
  const Shape box = source_box(product, tiling);
  return box[kX] * product.across().stride <= kLongestBoxSide && box[kY] * product.down().stride <= kLongestBoxSide &&
         source_bytes(product, tiling) <= int64_t{kSourcePages / 2} * kPageBytes;
}

/// The box that needs the fewest tiles; among those, the one that loads the least, then spans the fewest images.
std::optional<Tiling> best_box(const PixelProduct& product, Tiling tiling) {
  const Shape& extents = product.extents();
  const auto rank = [&](const Tiling& other) {
    return std::tuple(tile_count(product, other), source_bytes(product, other), other.box[kImage], other.box[kY]);
  };
  std::optional<Tiling> best;
  const Range widths = tiling.has_halo ? Range{8, 8} : Range{1, std::min(extents[kX], tiling.most_rows)};
  for (int64_t x = widths.low; x <= widths.high; ++x) {
    for (int64_t images = 1; images <= std::min({extents[kImage], kMostImages, tiling.most_rows / x}); ++images) {
      const int64_t tallest = tiling.most_rows / x / images;
      tiling.box = {tiling.box[kChannel], x, images, ceil_div(extents[kY], ceil_div(extents[kY], tallest))};
      if (fits(product, tiling) && (!best || rank(tiling) < rank(*best))) best = tiling;
    }
  }
  return best;
}

int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::clamp<int64_t>(limit, 1, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// The longest stages of which each ring holds three.
void choose_stages(const PixelProduct& product, Tiling& tiling) {
  const int64_t most_steps = int64_t{kWeightPages / 3} * kPageBytes / step_bytes(product, tiling);
  if (tiling.has_halo) {
    tiling.stage_across = largest_divisor(product.across().taps, most_steps);
    if (tiling.stage_across != product.across().taps) return;
    tiling.stage_down = largest_divisor(product.down().taps, most_steps / tiling.stage_across);
  } else {
    const int64_t most_loads = kSourcePages / 3 / ceil_div(source_bytes(product, tiling), kPageBytes);
    tiling.stage_down = largest_divisor(step_count(product), std::min(most_steps, most_loads));
  }
}

/// In cycles of a multiprocessor.
double box_time(const PixelProduct& product, const Tiling& tiling) {
  constexpr int64_t kBytesPerCycle = 50;
  constexpr int64_t kCyclesPerStage = 250;
  constexpr int64_t kCyclesPerEntry = 450;
  constexpr int64_t kCyclesPerLoad = 100;
  constexpr int64_t kCyclesPerBlock = 600;
  const int64_t width = tiling.box[kChannel];
  const int64_t steps = step_count(product);
  const int64_t stages = steps / tiling.stage_steps();
  const int64_t loads = tiling.has_halo ? chunk_count(product) : steps;
  const int64_t weights = steps * step_bytes(product, tiling) / (tiling.keeps_weights ? tiling.boxes : 1);
  // A narrow instruction waits for local memory.
  const int64_t instruction = product.is_sliced() ? 22 : std::max<int64_t>(width / 2, 37);
  const int64_t each_group = steps * slice_count(product) * instruction;

  // The slowest of the tensor cores, one group's warps, the leader and the path from memory.
  const int64_t summing = std::max({each_group * ceil_div(tiling.rows(), 64), each_group + stages * kCyclesPerStage,
                                    (tiling.has_halo ? loads : stages) * kCyclesPerEntry + loads * kCyclesPerLoad,
                                    (loads * source_bytes(product, tiling) + weights) / kBytesPerCycle});
  const int64_t finishing = width / kBlockColumns * kCyclesPerBlock;
  return static_cast<double>(summing + finishing);
}

void choose_boxes(const PixelProduct& product, Tiling& tiling, int64_t multiprocessors) {
  constexpr double kLongestTileCycles = 12000;
  constexpr int64_t kFewestWaves = 2;
  const int64_t across = ceil_div(product.extents()[kX], tiling.box[kX]);
  const int64_t most = std::min(static_cast<int64_t>(kLongestTileCycles / box_time(product, tiling)),
                                tile_count(product, tiling) / (kFewestWaves * multiprocessors));
  tiling.boxes = ceil_div(across, ceil_div(across, std::max<int64_t>(most, 1)));
  // Wherever the ring starts them, all the stages must fit at once.
  const int64_t pages = ceil_div(tiling.stage_steps() * step_bytes(product, tiling), kPageBytes);
  tiling.keeps_weights = (step_count(product) / tiling.stage_steps() + 1) * pages - 1 <= kWeightPages;
}

double estimated_time(const PixelProduct& product, const Tiling& tiling, int64_t multiprocessors) {
  constexpr double kCyclesPerTile = 500;
  // The next layer fills about a third of what a last, partial wave leaves idle.
  const double waves = static_cast<double>(tile_count(product, tiling)) / static_cast<double>(multiprocessors);
  const double tile = box_time(product, tiling) * static_cast<double>(tiling.boxes) + kCyclesPerTile;
  return tile * (std::max(waves, 1.0) + 2 * std::ceil(waves)) / 3;
}

}  // namespace

std::string Tiling::name() const { return fmt::format("{}x{}{}", most_rows, box[kChannel], has_halo ? " halo" : ""); }

Shape source_box(const PixelProduct& product, const Tiling& tiling) {
  Shape box = tiling.box;
  box[kChannel] = 1;
  if (tiling.has_halo) {
    box[kX] += product.across().taps - 1;
    box[kY] += product.down().taps - 1;
  }
  return box;
}

int64_t source_bytes(const PixelProduct& product, const Tiling& tiling) {
  return element_count(source_box(product, tiling)) * kRowBytes;
}

int64_t chunk_count(const PixelProduct& product) {
  return ceil_div(product.group_channels() * size_of(product.type()), kRowBytes);
}
int64_t slice_count(const PixelProduct& product) {
  return std::min<int64_t>(ceil_div(product.group_channels() * size_of(product.type()), 32), 4);
}

int64_t step_count(const PixelProduct& product) {
  return chunk_count(product) * product.across().taps * product.down().taps;
}

int64_t step_bytes(const PixelProduct& product, const Tiling& tiling) {
  return product.step_bytes() * (tiling.box[kChannel] / kBlockColumns);
}

int64_t tile_count(const PixelProduct& product, const Tiling& tiling) {
  int64_t count = ceil_div(product.extents()[kX], tiling.box[kX] * tiling.boxes);
  for (const int axis : {kChannel, kImage, kY}) count *= ceil_div(product.extents()[axis], tiling.box[axis]);
  return count;
}

int64_t depth_parts(const Contraction& product, DataType type, int64_t multiprocessors) {
  // Adding up the parts is one more layer, which takes as long as this many steps.
  constexpr int64_t kStepsPerLayer = 22;
  constexpr int64_t kMostParts = 8;
  const int64_t block = std::max<int64_t>(kBlockColumns, kRowBytes / size_of(type));
  if (product.batches() > 1 || product.columns() % kBlockColumns != 0 || product.channels() % block != 0) return 1;
  const int64_t tiles = ceil_div(product.rows(), 64) * (product.columns() / kBlockColumns);
  const int64_t parts = largest_divisor(product.channels() / block, std::min(multiprocessors / tiles, kMostParts));
  const int64_t steps = product.depth() * size_of(type) / kRowBytes;
  return steps - steps / parts > kStepsPerLayer ? parts : 1;
}

std::vector<Tiling> tilings_of(const PixelProduct& product, int64_t multiprocessors) {
  const auto is_dense = [](const PixelProduct::Slide& slide) { return slide.stride == 1 && slide.dilation == 1; };
  const bool allows_halo =
      is_dense(product.across()) && is_dense(product.down()) && product.across().taps * product.down().taps > 1;
  // Tiles neither straddle groups nor run past the last block of the epilogue's vector.
  const int64_t blocks = ceil_div(product.group_columns(), kBlockColumns);

  std::vector<Tiling> tilings;
  for (const bool has_halo : {false, true}) {
    for (const int64_t most_rows : {128, 64}) {
      std::optional<Tiling> tiling = best_box(product, {most_rows, {kBlockColumns, 1, 1, 1}, has_halo});
      for (int64_t width = 1; tiling && (allows_halo || !has_halo) && width <= 4; ++width) {
        tiling->box[kChannel] = width * kBlockColumns;
        if (blocks % width != 0) continue;
        choose_stages(product, tilings.emplace_back(*tiling));
        choose_boxes(product, tilings.back(), multiprocessors);
      }
    }
  }
  std::ranges::stable_sort(tilings, {},
                           [&](const Tiling& tiling) { return estimated_time(product, tiling, multiprocessors); });
  return tilings;
}

}  // namespace infer
