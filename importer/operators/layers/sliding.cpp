#include "importer/operators/layers/sliding.hpp"

#include <algorithm>

#include "importer/operators/notation.hpp"

namespace infer {

std::vector<int64_t> axis_list(const OnnxNode& node, std::string_view name, size_t count, int64_t neutral) {
  std::vector<int64_t> list = node.integers(name);
  if (list.empty()) list.assign(count, neutral);
  if (list.size() != count) throw ModelError("{} needs {} entries, but has {}", name, count, list.size());
  for (const int64_t entry : list) bounded(entry, name, neutral);
  return list;
}

std::vector<Slide> declared_slides(const OnnxNode& node, const Extents& kernel) {
  const size_t axes = kernel.size();
  const std::vector<int64_t> strides = axis_list(node, "strides", axes, 1);
  const std::vector<int64_t> dilations = axis_list(node, "dilations", axes, 1);
  const std::vector<int64_t> pads = axis_list(node, "pads", 2 * axes, 0);
  std::vector<Slide> slides;
  slides.reserve(axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    slides.push_back({{bounded(kernel[axis], "the window's extent", 1), 0, strides[axis], dilations[axis], pads[axis]},
                      pads[axes + axis]});
  }
  return slides;
}

std::vector<Slide> slides_over(const OnnxNode& node, const Extents& space, const Extents& kernel) {
  if (space.empty() || space.size() != kernel.size()) {
    throw ModelError("a window of {} axes does not suit {} spatial axes", kernel.size(), space.size());
  }
  const std::string_view padding = node.choice("auto_pad");
  const bool is_automatic = padding.starts_with("SAME") || padding == "VALID";
  std::vector<Slide> slides = declared_slides(node, kernel);
  for (size_t axis = 0; Slide & slide : slides) {
    const Extent extent = space[axis++];
    if (is_automatic) {
      const Extent needed = (ceil_div(extent, slide.stride) - 1) * slide.stride + slide.reach() - extent;
      const Extent total = padding == "VALID" ? Extent() : max_of(needed, 0);
      slide.pad = (padding == "SAME_LOWER" ? total + 1 : total) / 2;
      slide.pad_after = total - slide.pad;
    }
    const Extent padded = slide.pad + extent + slide.pad_after;
    const bool rounds_up = !is_automatic && node.flag("ceil_mode");
    const Extent travel = padded - slide.reach() + (rounds_up ? slide.stride - 1 : 0);
    if (travel < 0) throw ModelError("a window of {} does not fit in a padded extent of {}", slide.reach(), padded);
    slide.count = travel / slide.stride + 1;
    // Rounding up never adds a window that starts after the data.
    if (rounds_up && (slide.count - 1) * slide.stride >= slide.pad + extent) --slide.count;
  }
  return slides;
}

Value convolve(const OnnxNode& node, Value x, Value weights) {
  Conv parameters{.groups = node.count("group", 1)};
  Extents pads_after;
  for (const Slide& slide : slides_over(node, extents(x, 2, x.rank()), extents(weights, 2, weights.rank()))) {
    parameters.strides.push_back(slide.stride);
    parameters.dilations.push_back(slide.dilation);
    parameters.pads.push_back(slide.pad);
    pads_after.push_back(slide.pad_after);
  }
  return conv(x, weights, parameters, pads_after);
}

}  // namespace infer
