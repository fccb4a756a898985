// A transposed convolution reads an input that is spread out by zeros, so most of its products are wasted. The results
// whose coordinates leave the same remainders, a phase, meet the same weights. So each phase is a plain convolution.
// Their channels side by side make one, and a view shuffles those out into space.

#include <algorithm>

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

Value in_phases(Value product, bool may_add_zeros) {
  const Conv conv = *product.node().as<Conv>();
  const Value weights = product.input(1);
  const Extents spreads = conv.spreads;
  const Extent outputs = product.extent(1);
  Conv plain = conv;
  Extents window = weights.shape();
  Extents shape = product.shape();
  shape[1] = window[0] = outputs * element_count(spreads);
  for (size_t axis = 0; axis < spreads.size(); ++axis) {
    const Extent reach = (weights.extent(axis + 2) - 1) * conv.dilations[axis];
    plain.spreads[axis] = plain.dilations[axis] = 1;
    plain.pads[axis] = floor_div(conv.pads[axis], spreads[axis]);
    window[axis + 2] = floor_div(spreads[axis] - 1 + reach - conv.pads[axis], spreads[axis]) + plain.pads[axis] + 1;
    shape[axis + 2] = ceil_div(shape[axis + 2], spreads[axis]);
  }

  const Coordinates tap = coordinates_of(window);
  const Coordinates phase = unflatten(tap[0] / outputs, spreads);
  const Coordinates pixel = coordinates_of(product.shape());
  View taps{.source = {tap[0] % outputs, tap[1]}, .fill = 0.0};
  View shuffle{.source = pixel};
  Coordinates own_phase;
  for (size_t axis = 0; axis < spreads.size(); ++axis) {
    const Index distance = (tap[axis + 2] - plain.pads[axis]) * spreads[axis] - phase[axis] + conv.pads[axis];
    taps.source.push_back(distance / conv.dilations[axis]);
    taps.condition = conjunction(
        taps.condition, {{taps.source.back(), weights.extent(axis + 2)}, {distance % conv.dilations[axis], 1}});
    shuffle.source[axis + 2] = pixel[axis + 2] / spreads[axis];
    own_phase.push_back(pixel[axis + 2] % spreads[axis]);
  }
  if (!taps.condition.empty() && !may_add_zeros) return product;
  shuffle.source[1] = flatten(own_phase, spreads) * outputs + pixel[1];
  const Value phases =
      product.builder().add(plain, {product.input(0), view(weights, window, taps)}, product.type(), shape);
  return view(phases, product.shape(), shuffle);
}

}  // namespace

Graph split_phases(const Graph& graph, const PassOptions& options) {
  return rewrite(graph, [&](Value copy, ValueId) {
    const Conv* conv = copy.node().as<Conv>();
    if (conv == nullptr || conv->groups != 1 || std::ranges::max(conv->spreads) == 1 ||
        std::ranges::max(conv->strides) > 1 || !is_float(copy.type()) || !surely_less(0, copy.size())) {
      return copy;
    }
    // A zero that fills a window turns an infinity in the input into a NaN where the model has none.
    return in_phases(copy, options.precision != Precision::F32);
  });
}

}  // namespace infer
