#include "gpu_backend/tiles/products/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace infer {
namespace {

bool fits(const ProductSizes& sizes, const Tiling& tiling) {
  const BoxSize box = source_box(sizes, tiling);
  const auto is_short = [&](int axis) { return box.at(axis) * sizes.slides.at(axis).stride <= kLongestBoxSide; };
  const bool has_whole_groups = tiling.box[kX] == 8 || (tiling.box[kX] % 8 == 0 && tiling.rows() == tiling.box[kX]);
  const bool can_halo =
      sizes.slides[kX].stride == 1 && sizes.slides[kY].stride == 1 && sizes.slides[kX].taps * sizes.slides[kY].taps > 1;
  return is_short(kX) && is_short(kImage) && is_short(kY) && (!tiling.has_halo || (can_halo && has_whole_groups)) &&
         source_bytes(sizes, tiling) <= tiling.box_bytes;
}

}  // namespace

bool Tiling::can_write(const Node& result, int64_t partner_distance) const {
  if (result.moment_columns != 0 && partner_distance != 0) return false;
  const int64_t run = std::max<int64_t>(result.moment_columns, 2 * partner_distance);
  return run == 0 || (own_width() % run == 0 && result.shape.back() % width == 0);
}

std::string Tiling::name(const ProductSizes& sizes) const {
  // Tuning files know a tile that holds all the columns by its whole blocks.
  const int64_t columns = width >= sizes.extents[kChannel] ? round_up(width, kBlockColumns) : width;
  return fmt::format("{}x{}{}{}", most_rows, columns, depth_warps > 1 ? fmt::format("x{}", depth_warps) : "",
                     has_halo ? " halo" : "");
}

int64_t shared_columns(const ProductSizes& sizes) {
  const int64_t columns = sizes.extents[kChannel];
  return round_up(columns, sizes.groups == 1 && columns > kWidestTile ? kBlockColumns : 8);
}

Range Coverage::part(int64_t size, int64_t number) const {
  const int64_t first = range.low + number * (size - overlap);
  return {first, std::min(first + size - 1, range.high)};
}

Coverage coverage(const ProductSizes& sizes, int axis) {
  if (!sizes.has_windows() || (axis != kX && axis != kY)) return {{0, sizes.extents.at(axis) - 1}};
  const WindowSizes& windows = sizes.windows;
  const int64_t pad = windows.pads.at(axis);
  const int64_t last = (windows.extents.at(axis) - 1) * windows.stride - pad + windows.size - 1;
  if (windows.size == 2) return {{-pad, last}};
  // A box's last window ends with it, so its first starts in the box to its left. Only padding can stand in for that.
  return {{axis == kX ? (pad - 1) * (windows.stride - 1) : -pad, std::max<int64_t>(last, 2)}, 2};
}

BoxSize source_box(const ProductSizes& sizes, const Tiling& tiling) {
  BoxSize box = tiling.box;
  if (!tiling.has_halo) return box;
  for (const int axis : {kX, kY}) {
    const Sliding& slide = sizes.slides.at(axis);
    box.at(axis) = (box.at(axis) - 1) * slide.stride + 1 + slide.halo();
  }
  return box;
}

int64_t source_bytes(const ProductSizes& sizes, const Tiling& tiling) {
  const BoxSize box = source_box(sizes, tiling);
  return box[kX] * box[kImage] * box[kY] * tiling.row_bytes();
}

int64_t source_loads(const ProductSizes& sizes, const Tiling& tiling) {
  return tiling.has_halo ? sizes.chunks * sizes.slides[kImage].taps : sizes.steps();
}

int64_t tile_count(const ProductSizes& sizes, const Tiling& tiling) {
  int64_t count = sizes.batches * coverage(sizes, kX).count(tiling.box[kX] * tiling.boxes);
  for (const int axis : {kChannel, kImage, kY}) count *= coverage(sizes, axis).count(tiling.box.at(axis));
  return count;
}

double cycles_in_waves(const ProductSizes& sizes, const Tiling& tiling, double tile_cycles, int64_t groups) {
  // The next layer fills about a third of what a last, partial wave leaves idle.
  const double waves = static_cast<double>(tile_count(sizes, tiling)) / static_cast<double>(groups);
  return tile_cycles * (std::max(waves, 1.0) + 2 * std::ceil(waves)) / 3;
}

std::optional<Tiling> with_best_box(const ProductSizes& sizes, Tiling tiling) {
  if (sizes.has_windows()) {
    tiling.box = {tiling.width, kWindowBoxWidth, 1, kWindowBoxHeight};
    return tiling.rows() == tiling.most_rows && fits(sizes, tiling) ? std::optional(tiling) : std::nullopt;
  }
  const BoxSize& extents = sizes.extents;
  // Among equals, the one that loads the least, then spans the fewest images.
  const auto rank = [&](const Tiling& other) {
    return std::tuple(tile_count(sizes, other), source_bytes(sizes, other), other.box[kImage], other.box[kY]);
  };
  std::optional<Tiling> best;
  std::invoke_result_t<decltype(rank), Tiling> least;
  tiling.boxes = 1;
  // A layer is still cut into so many slices of a large batch. Small images then fill their boxes.
  constexpr int64_t kFewestSlices = 8;
  const int64_t most_images = std::max(std::min(extents[kImage], kMostImages), extents[kImage] / kFewestSlices);
  const int64_t step = tiling.has_halo ? 8 : 1;
  for (int64_t x = step; x <= std::min(round_up(extents[kX], step), tiling.most_rows); x += step) {
    for (int64_t images = 1; images <= std::min(most_images, tiling.most_rows / x); ++images) {
      const int64_t tallest = tiling.most_rows / x / images;
      tiling.box = {tiling.width, x, images, ceil_div(extents[kY], ceil_div(extents[kY], tallest))};
      const auto own = rank(tiling);
      if ((best && own >= least) || !fits(sizes, tiling)) continue;
      best = tiling;
      least = own;
    }
  }
  return best;
}

int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::clamp<int64_t>(limit, 1, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

int64_t depth_parts(const Contraction& product, DataType type, int64_t groups) {
  // Adding up the parts is one more layer, which takes as long as this many steps.
  constexpr int64_t kStepsPerLayer = 22;
  constexpr int64_t kMostParts = 8;
  const int64_t block = std::max<int64_t>(kBlockColumns, kRowBytes / size_of(type));
  if (product.batches() > 1 || product.columns() % kBlockColumns != 0 || product.channels() % block != 0) return 1;
  const int64_t steps = product.depth() * size_of(type) / kRowBytes;
  const auto parts_for = [&](int64_t rows, int64_t columns, int64_t least_steps_saved) {
    const int64_t tiles = ceil_div(product.rows().typical(), rows) * ceil_div(product.columns().typical(), columns);
    const int64_t parts = largest_divisor(product.channels() / block, std::min(groups / tiles, kMostParts));
    return steps - steps / parts > least_steps_saved ? parts : 1;
  };
  // The smallest tiles wait for their loads, so a very deep product also gains by parts that only allow larger tiles.
  constexpr int64_t kLargerWidth = 80;
  return std::max(parts_for(kHalfRows, kBlockColumns, kStepsPerLayer),
                  parts_for(2 * kHalfRows, kLargerWidth, 3 * kStepsPerLayer));
}

}  // namespace infer
