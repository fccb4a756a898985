#pragma once

#include <array>
#include <optional>

#include "gpu_backend/hopper/boxed_tensor.hpp"

namespace infer {

/// A Conv or a MatMul as a two-dimensional convolution of pixels. Where no window ties pixels to their neighbours and
/// memory allows it, all of them lie along x, so that tiles are full whatever the image's size.
class PixelProduct {
 public:
  /// How the window slides along x or y.
  struct Slide {
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad = 0;
  };

  /// Whether the tensor cores could run the product, given operands in the right storage.
  static bool accepts(const Graph& graph, ValueId product);
  /// That of an operand in memory: a byte, f16, or f32 for tf32.
  static DataType factor_type(const Graph& graph, ValueId product, size_t operand = 0);
  /// Nothing, unless the region has one such product, and the copy engine can read its left operand.
  static std::optional<PixelProduct> of(const Graph& graph, const Region& region);

  ValueId product() const { return product_; }
  /// The left operand's `factor_type`.
  DataType type() const { return type_; }
  const Slide& across() const { return across_; }
  const Slide& down() const { return down_; }
  const BoxedTensor& source() const { return source_; }
  /// Of the result, along the box axes.
  const Shape& extents() const { return extents_; }

  /// Small groups are multiplied as block-diagonal weights, 64 channels at a time. These give the output and input
  /// channels of one such block, of one large group, or of the whole product.
  int64_t group_columns() const { return group_columns_; }
  int64_t group_channels() const { return group_channels_; }
  /// Groups of at most 16 channels need only the 16 x 16 blocks on the diagonal: one for each slice of a step.
  bool is_sliced() const { return is_sliced_; }
  /// The weights of one step and 64 columns.
  int64_t step_bytes() const;

  /// The position in the product's result for a place along the box axes.
  Coordinates position(const Coordinates& place) const;
  /// Whether result slots hold bytes, and not halves. Weights are then shuffled so that a lane's sums are those of
  /// four neighbouring columns, which make a word.
  bool stages_bytes() const { return stages_bytes_; }
  /// Those of a result slot, in a tile of this width.
  int64_t slot_columns(int64_t width) const;
  int64_t slot_row_bytes(int64_t width) const { return slot_columns(width) * (stages_bytes_ ? 1 : 2); }
  /// `value`, which broadcasts to the result, if it is stored as a result slot holds it, and so that the copy engine
  /// can follow the result's boxes.
  std::optional<BoxedTensor> boxed(const Graph& graph, ValueId value) const;

  /// What the weight loader copies: all the steps of one tile's columns, then those of the next.
  Storage weight_storage(const Graph& graph, int64_t width) const;

 private:
  PixelProduct(const Graph& graph, ValueId product, bool is_flat);

  Shape box_extents(const Shape& shape) const;
  Coordinates position_in(const Shape& shape, const Coordinates& place) const;

  ValueId product_;
  DataType type_;
  Shape shape_;
  bool is_conv_;
  bool is_flat_;
  bool is_sliced_ = false;
  bool stages_bytes_ = false;
  Slide across_;
  Slide down_;
  Shape extents_;
  int64_t group_columns_;
  int64_t group_channels_;
  BoxedTensor source_;
};

}  // namespace infer
