#pragma once

#include <string>
#include <vector>

#include "graph/index/coordinates.hpp"

namespace infer {

/// Where a tensor's elements lie in memory: an order of axes, any of them split into blocks.
///
/// Storage is a row-order array with one extent for each level. An axis has one level for its outer part and one for
/// each block that it is split into; its last block is padded. With no levels at all, a layout is row order at any
/// rank. For example, b_fs_yx_fsv16 is {{0}, {1}, {2}, {3}, {1, 16}}.
class Layout {
 public:
  struct Level {
    int axis;
    int64_t block = 0;  ///< 0 for the axis's outer part, which comes before its blocks.
    /// The positions that one step covers, for blocks that are out of order; 0 for all those of the blocks after it.
    int64_t step = 0;

    bool operator==(const Level&) const = default;
  };

  Layout() = default;
  /// `swizzle` is the number of elements in 16 bytes, or 0 for none. Tensor cores read rows of eight such groups,
  /// and want group g of row r at g xor (r mod 8), so that a column's groups fall in different memory banks.
  explicit Layout(std::vector<Level> levels, int64_t swizzle = 0);

  /// Row order, but with `axis` innermost and padded to a multiple of `alignment`: axis 1 of 4 gives byxf.
  static Layout innermost(int rank, int axis, int64_t alignment = 1);

  /// Runs backwards along the spatial axes, as a transposed convolution goes through its window.
  Layout rotated(int rank) const;

  /// For a grouped convolution's weights: lays them out as dense, block-diagonal ones over `block` channels, which hold
  /// several groups of `group` channels. Axis 1 is blocked by `block`, and all that is off the diagonal is padding.
  Layout diagonal(int64_t group, int64_t block) const;

  bool is_row_order() const { return levels_.empty(); }
  bool fits_rank(size_t rank) const;

  /// The number of elements in storage, padding included.
  Extent size(const Extents& shape) const;
  Index offset(const Extents& shape, const Coordinates& position) const;
  /// The inverse of `offset`. Padding gives positions outside the shape.
  Coordinates position(const Extents& shape, const Index& offset) const;

  /// In clDNN's notation: "bfyx", "b_fs_yx_fsv16", or with `weights`, "os_iyx_osv16". The weights of a MatMul
  /// have their inputs first, and so are "io" in row order.
  std::string name(size_t rank, bool weights = false) const;

  bool operator==(const Layout&) const = default;

 private:
  friend class Members;
  static constexpr size_t kMembers = 5;

  /// The number of positions along its axis that one step of a level covers.
  int64_t step(size_t level) const;
  Extents extents(const Extents& shape) const;
  Index swizzled(const Index& offset) const;
  Coordinates rotate(const Extents& shape, Coordinates position) const;
  /// How far the diagonal moves a position along `axis`.
  Index shift(const Coordinates& position, int axis) const;

  std::vector<Level> levels_;
  int64_t swizzle_ = 0;
  int64_t diagonal_group_ = 1;
  int64_t diagonal_block_ = 1;
  bool is_rotated_ = false;
};

}  // namespace infer
