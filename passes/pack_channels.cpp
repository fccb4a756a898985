// A first convolution has three channels, and would leave most of each 64-channel block empty. Two steps fill them.
// Space to depth moves each stride's worth of pixels into channels, in a reorder that the input needs anyway. Then,
// because channels are innermost in memory, the pixels of one row of a window lie side by side: a view with
// overlapping rows reads them as the channels of one pixel. A 7x7 window of stride 2 over 3 channels becomes a 4x1
// window over 64.

#include <algorithm>
#include <array>

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

struct Packing {
  Extents digits;    ///< A packed channel is an original one, then a row and a column within the stride.
  int64_t channels;  ///< Their product, rounded up to 16 bytes.
  int64_t window_rows;
  int64_t window_columns;
};

/// Reads `value` [any, channel, y, x] for packed channel `channel` at the packed pixel (y, x).
View unpack(Value value, const Packing& packing, const Index& any, const Index& channel, const Index& y, const Index& x,
            std::array<int64_t, 2> pads) {
  const Coordinates digits = unflatten(channel, packing.digits);
  const Coordinates source{any, digits[0], y * packing.digits[1] + digits[1] - pads[0],
                           x * packing.digits[2] + digits[2] - pads[1]};
  return {source, inside(source, value.shape()), 0.0};
}

Value packed_input(Value product, const Packing& packing, const Storage& storage) {
  const Value input = product.input(0);
  const std::vector<int64_t> pads = product.node().as<Conv>()->pads;
  const Extents shape{input.extent(0), packing.channels, product.extent(2) + packing.window_rows - 1,
                      product.extent(3) + packing.window_columns - 1};
  const Coordinates at = coordinates_of(shape);
  const Value deep =
      reordered(view(input, shape, unpack(input, packing, at[0], at[1], at[2], at[3], {pads[0], pads[1]})), storage);
  deep.builder().graph()[deep.id()].precision = product.node().precision;

  const Extents wide{shape[0], packing.channels * packing.window_columns, shape[2], product.extent(3)};
  const Coordinates to = coordinates_of(wide);
  return view(deep, wide, {.source = {to[0], to[1] % packing.channels, to[2], to[3] + to[1] / packing.channels}});
}

Value packed_weights(Value weights, const Packing& packing) {
  const Extents shape{weights.extent(0), packing.channels * packing.window_columns, packing.window_rows, 1};
  const Coordinates at = coordinates_of(shape);
  return view(weights, shape,
              unpack(weights, packing, at[0], at[1] % packing.channels, at[2], at[1] / packing.channels, {0, 0}));
}

Value pack(Value product, const Target::Preference& preference) {
  const Conv conv = *product.node().as<Conv>();
  const std::vector<int64_t> ones{1, 1};
  if (!preference.operand || conv.groups != 1 || conv.dilations != ones || conv.spreads != ones) return product;

  const Extents weights = product.input(1).shape();
  const int64_t alignment = 16 / size_of(preference.operand->type);
  const Packing packing{.digits = {weights[1], conv.strides[0], conv.strides[1]},
                        .channels = round_up(weights[1] * conv.strides[0] * conv.strides[1], alignment),
                        .window_rows = ceil_div(weights[2], conv.strides[0]),
                        .window_columns = ceil_div(weights[3], conv.strides[1])};
  const int64_t block = preference.channel_block;
  const int64_t steps = packing.window_rows * ceil_div(packing.channels * packing.window_columns, block);
  if (weights[1] * 4 > block || steps * 2 > weights[2] * weights[3]) return product;

  Node node = product.node();
  node.operation = Conv{.strides = ones, .dilations = ones, .pads = {0, 0}, .spreads = ones};
  product.builder().set_origins({});
  node.inputs = {packed_input(product, packing, {preference.operand->type, Layout::innermost(4, 1)}).id(),
                 packed_weights(product.input(1), packing).id()};
  return product.builder().append(std::move(node));
}

}  // namespace

Graph pack_channels(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    return graph[original].is<Conv>() ? pack(copy, target.preference(graph, original)) : copy;
  });
}

}  // namespace infer
