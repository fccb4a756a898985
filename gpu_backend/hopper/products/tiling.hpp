#pragma once

#include <string>
#include <vector>

#include "gpu_backend/hopper/products/pixel_product.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {

/// How a product is cut into tiles.
struct Tiling {
  int64_t most_rows;  ///< 64, for one group of four warps, or 128.
  /// The result's box, along the box axes: its first extent is the tile's width.
  Shape box;
  /// The source's box has a halo and serves every tap. The tensor cores read eight pixels in a row at a time, so the
  /// tile is then eight pixels wide.
  bool has_halo;

  /// The steps that share an entry of weights, across and down a source entry.
  int64_t stage_across = 1;
  int64_t stage_down = 1;
  /// Short boxes are joined along x, so that claiming a tile, waiting for it and reporting it cost less.
  int64_t boxes = 1;
  bool keeps_weights = false;

  int64_t stage_steps() const { return stage_across * stage_down; }
  int64_t rows() const { return box[kX] * box[kImage] * box[kY]; }
  std::string name() const;
};

/// The pixels of one load of the source, along the box axes.
Shape source_box(const PixelProduct& product, const Tiling& tiling);
int64_t source_bytes(const PixelProduct& product, const Tiling& tiling);
/// The pieces of 128 bytes that a pixel's channels come in, and the 32-byte slices of a piece that hold data.
int64_t chunk_count(const PixelProduct& product);
int64_t slice_count(const PixelProduct& product);
int64_t step_count(const PixelProduct& product);
/// The weights of one step of a tile.
int64_t step_bytes(const PixelProduct& product, const Tiling& tiling);
int64_t tile_count(const PixelProduct& product, const Tiling& tiling);

/// The parts in which a product is best summed, so that its tiles reach the multiprocessors that would be idle.
int64_t depth_parts(const Contraction& product, DataType type, int64_t multiprocessors);

/// The tilings that fit, fastest first by an estimate from the product's sizes.
std::vector<Tiling> tilings_of(const PixelProduct& product, int64_t multiprocessors);

}  // namespace infer
