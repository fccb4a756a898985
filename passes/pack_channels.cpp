// A first convolution has three channels, and would leave most of each 64-channel block empty. Two steps fill them.
// Space to depth moves each stride's worth of pixels into channels, in a reorder that the input needs anyway. Then,
// because channels are innermost in memory, the pixels of one row of a window lie side by side: a view with
// overlapping rows reads them as the channels of one pixel. A 7x7 window of stride 2 over 3 channels becomes a 4x1
// window over 64.

#include <algorithm>

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

struct Packing {
  Extents digits;    ///< A packed channel is an original one, then a place within the stride along each axis.
  int64_t channels;  ///< Their product, rounded up to 16 bytes.
  Extents window;    ///< In packed pixels.
};

/// Reads `value` [any, channel, space...] for a position with a packed channel and packed pixels.
View unpack(Value value, const Packing& packing, const Coordinates& at, const Extents& pads) {
  const Coordinates digits = unflatten(at[1], packing.digits);
  Coordinates source{at[0], digits[0]};
  for (size_t axis = 0; axis < pads.size(); ++axis) {
    source.push_back(at[axis + 2] * packing.digits[axis + 1] + digits[axis + 1] - pads[axis]);
  }
  return {source, inside(source, value.shape()), 0.0};
}

/// From a channel of one row of the window to the packed channel and pixel that it is.
Coordinates along_row(Coordinates position, const Packing& packing) {
  position.back() = position.back() + position[1] / packing.channels;
  position[1] = position[1] % packing.channels;
  return position;
}

Value packed_input(Value product, const Packing& packing, const Storage& storage) {
  const Value input = product.input(0);
  const Extents pads = product.node().as<Conv>()->pads;
  Extents shape = product.shape();
  shape[1] = packing.channels;
  for (size_t axis = 2; const Extent taps : packing.window) shape[axis++] += taps - 1;
  const Value deep = reordered(view(input, shape, unpack(input, packing, coordinates_of(shape), pads)), storage);
  deep.builder().graph()[deep.id()].precision = product.node().precision;

  shape[1] *= packing.window.back();
  shape.back() = product.extent(-1);
  return view(deep, shape, {.source = along_row(coordinates_of(shape), packing)});
}

Value packed_window(Value weights, const Packing& packing) {
  Extents shape{weights.extent(0), packing.channels * packing.window.back()};
  shape.insert(shape.end(), packing.window.begin(), packing.window.end());
  shape.back() = 1;
  const Extents no_pads(packing.window.size());
  return view(weights, shape, unpack(weights, packing, along_row(coordinates_of(shape), packing), no_pads));
}

Value pack(Value product, const Target& target) {
  const Conv conv = *product.node().as<Conv>();
  const std::vector<int64_t> ones(conv.strides.size(), 1);
  if (conv.groups != 1 || conv.dilations != ones || conv.spreads != ones) return product;
  // Packing removes the strides, which for a vision transformer's patches are more than a kernel could take.
  Node node = product.node();
  node.operation = Conv{.strides = ones, .dilations = ones, .pads = Extents(ones.size()), .spreads = ones};
  const Target::Preference preference =
      target.preference(product.builder().graph(), product.builder().append(node).id());
  if (!preference.operand) return product;

  const Shape weights = product.input(1).shape();
  Packing packing{.digits = {weights[1]}};
  for (size_t axis = 2; const int64_t stride : conv.strides) {
    packing.digits.emplace_back(stride);
    packing.window.emplace_back(ceil_div(weights[axis++], stride));
  }
  packing.channels = round_up(element_count(packing.digits), 16 / size_of(preference.operand->type));
  const int64_t block = preference.channel_block;
  const int64_t row = packing.window.back();
  const int64_t steps = element_count(packing.window) / row * ceil_div(packing.channels * row, block);
  if (weights[1] * 4 > block || steps * 2 > element_count(std::span(weights).subspan(2))) return product;

  product.builder().set_origins({});
  node.inputs = {packed_input(product, packing, {preference.operand->type, Layout::innermost(product.rank(), 1)}).id(),
                 packed_window(product.input(1), packing).id()};
  return product.builder().append(std::move(node));
}

}  // namespace

Graph pack_channels(const Graph& graph, const Target& target) {
  // What another product has written needs no reorder otherwise, which only the narrowest channels are worth.
  constexpr int64_t kMostComputedChannels = 4;
  const std::vector<int> depths = product_depths(graph);
  return rewrite(graph, [&](Value copy, ValueId original) {
    const bool is_candidate =
        copy.node().is<Conv>() && (depths[original] == 1 || copy.input(0).extent(1) <= kMostComputedChannels);
    return is_candidate ? pack(copy, target) : copy;
  });
}

}  // namespace infer
