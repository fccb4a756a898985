#include "gpu_backend/hopper/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "gpu_backend/hopper/tile_records.hpp"

namespace infer {
namespace {

/// A box over more images waits for more of the layer before it.
constexpr int64_t kMostImages = 8;
/// The copy engine's limit.
constexpr int64_t kLongestBoxSide = 256;

int64_t source_bytes(const PixelProduct& product, const Tiling& tiling) {
  return element_count(source_box(product, tiling)) * kRowBytes;
}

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

/// In cycles of a multiprocessor.
double estimated_time(const PixelProduct& product, const Tiling& tiling, int64_t multiprocessors) {
  constexpr double kBytesPerCycle = 45;
  constexpr double kCyclesPerBlock = 250;
  constexpr double kCyclesPerTile = 500;
  const int64_t width = tiling.box[kChannel];
  const int64_t taps = product.across().taps * product.down().taps;
  const int64_t steps = chunk_count(product) * taps;
  const int64_t multiplying = steps * slice_count(product) * ceil_div(tiling.rows(), 64) * width / 2;
  const int64_t loaded =
      steps / (tiling.has_halo ? taps : 1) * source_bytes(product, tiling) + steps * width * kRowBytes;
  const double tile = std::max(static_cast<double>(multiplying), static_cast<double>(loaded) / kBytesPerCycle) +
                      static_cast<double>(ceil_div(width, kBlockColumns)) * kCyclesPerBlock + kCyclesPerTile;
  // The next layer fills about half of what a last, partial wave leaves idle.
  const double waves = static_cast<double>(tile_count(product, tiling)) / static_cast<double>(multiprocessors);
  return tile * (std::max(waves, 1.0) + std::ceil(waves)) / 2;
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

int64_t chunk_count(const PixelProduct& product) { return ceil_div(product.group_channels() * 2, kRowBytes); }
int64_t slice_count(const PixelProduct& product) {
  return std::min<int64_t>(ceil_div(product.group_channels() * 2, 32), 4);
}

int64_t tile_count(const PixelProduct& product, const Tiling& tiling) {
  int64_t count = 1;
  for (const int axis : {kChannel, kX, kImage, kY}) count *= ceil_div(product.extents()[axis], tiling.box[axis]);
  return count;
}

std::vector<Tiling> tilings_of(const PixelProduct& product, int64_t multiprocessors) {
  const auto is_dense = [](const PixelProduct::Slide& slide) { return slide.stride == 1 && slide.dilation == 1; };
  const bool allows_halo =
      is_dense(product.across()) && is_dense(product.down()) && product.across().taps * product.down().taps > 1;
  // Tiles neither straddle groups nor run past the weights' last page.
  const int64_t blocks = ceil_div(product.group_columns(), kBlockColumns);

  std::vector<Tiling> tilings;
  for (const bool has_halo : {false, true}) {
    for (const int64_t most_rows : {128, 64}) {
      std::optional<Tiling> tiling = best_box(product, {most_rows, {kBlockColumns, 1, 1, 1}, has_halo});
      for (int64_t width = 1; tiling && (allows_halo || !has_halo) && width <= 4; ++width) {
        tiling->box[kChannel] = width * kBlockColumns;
        if (blocks % width == 0) tilings.push_back(*tiling);
      }
    }
  }
  std::ranges::stable_sort(tilings, {},
                           [&](const Tiling& tiling) { return estimated_time(product, tiling, multiprocessors); });
  return tilings;
}

}  // namespace infer
