#pragma once

#include <vector>

#include "graph/builder/views.hpp"
#include "importer/onnx_node.hpp"

// The attributes that convolutions and pools share.

namespace infer {

inline constexpr std::string_view kWindowAttributes =
    "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations kernel_shape pads strides";

/// A list with `count` entries, none below `neutral`, which also stands in for a missing list's.
std::vector<int64_t> axis_list(const OnnxNode& node, std::string_view name, size_t count, int64_t neutral);

/// How a window slides along one axis, and the padding that the model puts after the data.
struct Slide : Window {
  Extent pad_after = 0;

  /// From the window's first tap to its last.
  int64_t reach() const { return (size - 1) * dilation + 1; }
};

/// What strides, dilations and pads say of a window of `kernel`. The counts are left 0.
std::vector<Slide> declared_slides(const OnnxNode& node, const Extents& kernel);
/// The same over data of extents `space`, with auto_pad and ceil_mode applied and the counts filled in.
std::vector<Slide> slides_over(const OnnxNode& node, const Extents& space, const Extents& kernel);

/// The convolution of these operands that a node's attributes describe, without a bias.
Value convolve(const OnnxNode& node, Value x, Value weights);

}  // namespace infer
