#pragma once

#include <optional>
#include <vector>

#include "gpu_backend/tiles/machine/tile_layer.hpp"
#include "gpu_backend/tiles/products/pixel_product.hpp"

namespace infer {

/// The maps after a product, as the function OWN(finish) of a product's tile. `twins` are the sums of the region's
/// second product, if it has one, or else those of the columns' partners.
///
/// The copy engine brings two operands with a word for each column and one with the result's shape, and takes
/// the result away. Where those two hold bytes, it is their floats that the function takes and gives. It then holds no
/// sizes, and serves every layer with the same maps. It reads any other operand itself, and stores the result itself if
/// the engine cannot, with the sizes for that as its snippet's numbers.
///
/// Before windows, the function ends with the image. A second one, OWN(store_windows), takes their results to the root.
/// A filter's also takes the `vectors`, and returns the halves that have to be checked. Its weights are at FILTER_TAPS.
struct Epilogue {
  struct Vector {
    ValueId value;
    int64_t first_byte;
  };

  /// The rows whose moments it takes, if their own kernel kept those.
  struct Kept {
    ValueId rows;
    int64_t columns;
    int64_t parts;
  };

  Snippet snippet;
  std::vector<Vector> vectors;
  /// With moments, the length of a row, its inverse, and its parts if they were kept. Then the scales and zero points
  /// of a product that reads or writes bytes.
  std::vector<float> numbers;
  std::optional<BoxedTensor> other;
  bool has_moments = false;
  std::optional<Kept> kept;
  bool centres_rows = false;
  /// Unless this is 0, it takes nothing from the copy engine. Its `vectors` are then the factors that all heads share,
  /// whose words the function OWN(fetch_factors) loads.
  int64_t partner_distance = 0;
  /// What the function reads and writes by itself, in terms of a place's axes, but with pairs of channels.
  std::vector<Access> accesses;
  /// The same for OWN(store_windows), with a worker's channels as one.
  std::vector<Access> window_accesses;
};

/// With `sums_rows`, the function takes a row's `moments`: its sum, and that of its squares. They are the left
/// operand's, or those that were kept for another.
Epilogue make_epilogue(const Graph& graph, const Region& region, const PixelProduct& product, bool sums_rows);

/// That of a filter's weights: for each block of channels, its taps.
Storage filter_storage();

/// For a region that `has_tail_product`: the maps between its products, as the function OWN(prepare).
std::string maps_before_tail(const Graph& graph, const Region& region, const PixelProduct& first);

}  // namespace infer
