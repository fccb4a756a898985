#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "gpu_backend/tiles/machine/boxed_tensor.hpp"
#include "graph/analysis/image_windows.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/products/product_record.cl"
}  // namespace records

/// How a window slides along one axis.
struct Sliding {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;

  int64_t halo() const { return (taps - 1) * dilation; }
};

/// The ImageWindows after a product, along the axes of a box.
struct WindowSizes {
  int64_t size = 0;  ///< 0 for none.
  int64_t stride = 0;
  bool is_filter = false;
  BoxSize pads{};
  BoxSize extents{};  ///< Of their result.

  /// Those that a worker takes side by side.
  int64_t channels() const { return is_filter ? 2 : 8; }
};

/// A product in plain numbers: all that its tiling depends on.
struct ProductSizes {
  BoxSize extents;  ///< Of one batch of the result.
  int64_t batches;
  int64_t groups;  ///< Batches that differ only in their channels. They are neighbours.
  std::array<Sliding, 4> slides;
  /// A pixel's channels come in chunks, which have at most four slices.
  int64_t chunks;
  int64_t slices;
  int right_form;
  DataType type;     ///< The left operand's `factor_type`.
  int64_t diagonal;  ///< The channels of a group, if it `has_small_groups`, and else 0.
  int64_t matrices;  ///< Of weights, for each of which a result has a sum: 2 if the region `has_twin_products`.
  WindowSizes windows;

  bool has_windows() const { return windows.size != 0; }
  /// A step multiplies one chunk by one tap's weights.
  int64_t steps() const { return chunks * slides[kX].taps * slides[kImage].taps * slides[kY].taps; }
};

/// Those are multiplied as block-diagonal weights, 64 channels at a time.
bool has_small_groups(const Graph& graph, ValueId product);

/// A Conv or a MatMul as a batch of convolutions over up to three axes of pixels. Where no window ties pixels to their
/// neighbours and memory allows it, all of them lie along x, so that tiles are full whatever the image's size.
class PixelProduct {
 public:
  /// Why the tensor cores could not run the product, even given operands in the right storage. Empty if they could.
  static std::string_view objection(const Graph& graph, ValueId product);
  /// That of an operand in memory: a byte, f16, or f32 for tf32.
  static DataType factor_type(const Graph& graph, ValueId product, size_t operand = 0);
  /// Whether the right operand is reordered at load, and else comes in boxes as the left one does.
  static bool packs_weights(const Graph& graph, ValueId product);
  /// For a region with one such product, twins, or one with a tail or windows. Nothing, unless the copy engine can
  /// read its operands.
  static std::optional<PixelProduct> of(const Graph& graph, const Region& region);
  /// One that has only its sizes, however its operands lie.
  static PixelProduct without_boxes(const Graph& graph, ValueId product) { return {graph, product, false}; }

  /// The tail of the region that this is of, over the same axes of pixels. It has the result, but no operands.
  PixelProduct tail(const Graph& graph, const Region& region) const;

  ValueId product() const { return product_; }
  /// The left operand's `factor_type`.
  DataType type() const { return type_; }
  const BoxedTensor& source() const { return source_; }
  /// With `source_parts`, it has the channels after those of the `source`.
  const std::optional<BoxedTensor>& second_source() const { return second_source_; }
  const std::optional<BoxedTensor>& right() const { return right_; }
  /// Nothing, if the workers must store it.
  const std::optional<BoxedTensor>& result() const { return result_; }
  /// Of the result, along the axes of a place.
  const Extents& extents() const { return extents_; }
  bool has_windows() const { return fixed_.has_windows(); }
  /// Those of the windows' result.
  const Extents& window_extents() const { return window_extents_; }
  bool is_conv() const { return is_conv_; }

  /// Whether its pixels all lie along x, and are the rows of a value that lies in row order, in memory of its own.
  bool has_rows_of(const Node& value) const;

  ProductSizes sizes(const std::function<int64_t(Extent)>& number) const;
  ProductSizes typical_sizes() const;
  ProductSizes sizes_at(SymbolValues values) const;

  /// The position in the product's result for a place, and the column of the whole product that it is in.
  Coordinates position(const Coordinates& place) const { return position_in(shape_, extents_, place); }
  Index column(const Coordinates& place) const;
  /// Whether the boxes of the result and of the other operand hold bytes, and not halves.
  bool stages_bytes() const { return stages_bytes_; }
  /// `value`, which broadcasts to the result, if it is stored in the type of those boxes, and so that the copy engine
  /// can follow the result's boxes.
  std::optional<BoxedTensor> boxed(const Graph& graph, ValueId value, int64_t block = 0) const;

  /// The levels that packed weights start with: columns, chunks, and then taps.
  std::vector<Layout::Level> weight_steps() const;

 private:
  friend class Members;
  static constexpr size_t kMembers = 16;

  PixelProduct() = default;
  PixelProduct(const Graph& graph, ValueId product, bool is_flat);

  std::optional<BoxedTensor> boxed_source(const Graph& graph, ValueId left) const;
  bool box_operands(const Graph& graph);
  void box_result(const Graph& graph, ValueId root);
  bool take_windows(const Graph& graph, const ImageWindows& windows);
  Extents place_extents(const Extents& shape) const;
  Coordinates position_in(const Extents& shape, const Extents& extents, const Coordinates& place) const;

  ValueId product_;
  DataType type_;
  Extents shape_;
  bool is_conv_;
  bool is_flat_;
  int batch_axes_ = 0;  ///< Among the axes of pixels, the first ones, which boxes do not span.
  bool stages_bytes_ = false;
  ProductSizes fixed_{};  ///< Without what may be open.
  std::array<Extent, 4> pads_;
  Extent channels_;  ///< That a column is summed over, at one tap.
  Extents extents_;
  Extents window_extents_;
  BoxedTensor source_;
  std::optional<BoxedTensor> second_source_;
  std::optional<BoxedTensor> right_;
  std::optional<BoxedTensor> result_;
};

}  // namespace infer
