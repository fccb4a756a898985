#pragma once

#include <string_view>
#include <vector>

#include "gpu_backend/tiles/products/tiling.hpp"

namespace infer {

// As in Architecture::Products.
std::string_view objection_on_hopper(const Graph& graph, ValueId product, int capability);
std::vector<Tiling> hopper_tilings(const PixelProduct& product, int64_t groups, bool shares_weights);
Tiling refitted_on_hopper(const Tiling& tiling, const ProductSizes& sizes, int64_t groups);
std::vector<Tiling> alternatives_on_hopper(const Tiling& tiling, const PixelProduct& product, int64_t groups);
bool add_tail_on_hopper(Tiling& tiling, const PixelProduct& first, const PixelProduct& tail, int64_t groups);

inline constexpr int64_t kSliceChannels = 16;

/// Groups of at most 16 channels need only the 16 x 16 blocks on the diagonal: one for each slice of a step.
bool is_sliced(const ProductSizes& sizes);
/// From one slice of the right operand to the next, in local memory.
int64_t slice_bytes(const ProductSizes& sizes, int64_t width);
/// Whether its weights can have the layout that tiles of any width read.
bool can_share_weights(const PixelProduct& product, const ProductSizes& sizes);

}  // namespace infer
