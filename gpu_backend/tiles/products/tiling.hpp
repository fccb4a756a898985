#pragma once

#include <optional>
#include <string>

#include "gpu_backend/tiles/products/pixel_product.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {

/// A box over more images waits for more of the layer before it.
inline constexpr int64_t kMostImages = 8;
/// The copy engine's limit.
inline constexpr int64_t kLongestBoxSide = 256;
/// That of the tensor cores.
inline constexpr int64_t kWidestTile = 256;

/// The box of a product with windows, as hopper_windows.cl has it.
inline constexpr int64_t kWindowBoxWidth = 8;
inline constexpr int64_t kWindowBoxHeight = 16;

/// That of a ProductTile's `step_pitch` and `step_length`.
inline constexpr int64_t kStepUnitBytes = 256;

/// How a product is cut into tiles.
struct Tiling {
  // What the workers' function is built for.
  int64_t width;
  /// The source's box has a halo and serves every tap across and down. The tensor cores read eight pixels in a row at a
  /// time, so the tile is then eight pixels wide, or one line high.
  bool has_halo;
  int64_t strip = 0;       ///< The pixels of one, as strips.cl has them. 0 for the tensor cores.
  int64_t box_bytes;       ///< The room for one load of the source.
  int64_t step_bytes = 0;  ///< Of the right operands.
  int64_t slot_columns = kBlockColumns;
  /// The steps that share an entry of weights, across and down a source entry.
  int64_t stage_across = 1;
  int64_t stage_down = 1;
  /// Each step's weights lie together for all the columns of a group, so that tiles of any width can read them.
  bool shares_weights = false;
  int64_t depth_warps = 1;  ///< Those that have the same results, and share out the slices of each step.
  /// Both halves of the workers have the same rows, as these are too few for two, and each has half of the columns.
  bool splits_columns = false;
  int64_t tail_columns = 0;  ///< 0 for a product without a tail.
  int64_t tail_width = 0;    ///< Those of them that are summed at a time.

  // What may follow the sizes of a run.
  int64_t most_rows = 0;
  BoxSize box{};  ///< Of the result.
  /// Short boxes are joined along x, so that claiming a tile, waiting for it and reporting it cost less.
  int64_t boxes = 1;
  bool keeps_weights = false;
  double cycles = 0;  ///< An estimate, for the whole product.

  int64_t stage_steps() const { return stage_across * stage_down; }
  /// The columns of one worker's warp.
  int64_t own_width() const { return splits_columns ? width / 2 : width; }
  int64_t rows() const { return box[kX] * box[kImage] * box[kY]; }
  /// Of a pixel of the source, in local memory.
  int64_t row_bytes() const { return strip != 0 ? width * 2 : kRowBytes; }
  /// The moments that a result keeps take tiles of whole parts, and partners take whole heads.
  bool can_write(const Node& result, int64_t partner_distance) const;
  std::string name(const ProductSizes& sizes) const;
};

/// The room that each step has where tilings share the weights. Tiles that hang over the result find zeros there.
int64_t shared_columns(const ProductSizes& sizes);

/// The results that tiles compute along an axis. For windows they reach into the padding, and neighbours overlap.
struct Coverage {
  Range range;
  int64_t overlap = 0;

  int64_t length() const { return range.high + 1 - range.low; }
  int64_t count(int64_t size) const { return ceil_div(length() - overlap, size - overlap); }
  /// Of one of those tiles.
  Range part(int64_t size, int64_t number) const;
};
Coverage coverage(const ProductSizes& sizes, int axis);

/// The pixels of one load of the source.
BoxSize source_box(const ProductSizes& sizes, const Tiling& tiling);
int64_t source_bytes(const ProductSizes& sizes, const Tiling& tiling);
/// For one box of results.
int64_t source_loads(const ProductSizes& sizes, const Tiling& tiling);
int64_t tile_count(const ProductSizes& sizes, const Tiling& tiling);
/// The cycles of the whole product, from those of a tile.
double cycles_in_waves(const ProductSizes& sizes, const Tiling& tiling, double tile_cycles, int64_t groups);

/// The tiling with the box that needs the fewest tiles, if any fits its rows and its room.
std::optional<Tiling> with_best_box(const ProductSizes& sizes, Tiling tiling);

/// The greatest divisor of `number` that is at most `limit`, or else 1.
int64_t largest_divisor(int64_t number, int64_t limit);

/// The parts in which a product is best summed, so that its tiles reach the groups that would be idle.
int64_t depth_parts(const Contraction& product, DataType type, int64_t groups);

}  // namespace infer
