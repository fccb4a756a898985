#pragma once

#include <optional>
#include <vector>

#include "graph/analysis/region.hpp"

// Instance and group norms: those whose rows are the channels of an image, or groups of them.

namespace infer {

/// The rows of a smaller image are short enough for the kernels of any other norm.
inline constexpr int64_t kFewestNormPixels = 64;

/// Whether a value's channels are those of a convolution, and so probably innermost.
bool follows_convolution(const Graph& graph, ValueId value);

/// From its rows to a result of [images, channels, space...], with nothing but maps and a reshape on the way.
struct ImageNorm {
  ValueId sum;
  ValueId squares;
  std::optional<ValueId> reshape;  ///< From the rows' shape to the result's, if those differ.
  ValueId result;
  Extent pixels;
  int64_t group_channels;
  std::vector<ValueId> members;  ///< The sum and all that depends on it, ascending.
};

/// The shortest one that starts with `sum`, and of which only the result is needed elsewhere.
std::optional<ImageNorm> image_norm_from(const Graph& graph, const Uses& uses, ValueId sum);
/// The one whose result is the region's root, if it has the region's last two reductions.
std::optional<ImageNorm> image_norm_in(const Graph& graph, const Region& region);

}  // namespace infer
