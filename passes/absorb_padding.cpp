// Exporters write TensorFlow's uneven padding, and padding for the past only, as a Pad before the convolution. A kernel
// that needs its operand stored would get a padded copy, although it can pad for nothing.

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// The part of a view that shows its operand.
struct Interior {
  Extents start;
  Extents shape;
};

/// Nothing, unless the view only surrounds its pixels with zeros.
std::optional<Interior> interior_of(const Node& node) {
  const View* padding = node.as<View>();
  if (padding == nullptr || padding->condition.empty() || to_double(padding->fill) != 0) return std::nullopt;
  const Coordinates position = coordinates_of(node.shape);
  Interior interior{Extents(node.rank(), 0), node.shape};
  size_t bounds = 0;
  for (int axis = 2; axis < node.rank(); ++axis) {
    for (const auto& [index, extent] : padding->condition) {
      const Extent start = -index.constant_part();
      if (index != position[axis] - start || !surely_at_most(0, start) || !surely_less(0, extent) ||
          !surely_at_most(start + extent, node.shape[axis])) {
        continue;
      }
      interior.start[axis] = start;
      interior.shape[axis] = extent;
      ++bounds;
      break;
    }
  }
  return bounds == padding->condition.size() ? std::optional(interior) : std::nullopt;
}

Value padding_itself(Value product, const Interior& interior) {
  const Value padded = product.input(0);
  Node node = product.node();
  Coordinates position = coordinates_of(interior.shape);
  for (int axis = 2; Extent & zeros : std::get<Conv>(node.operation).pads) {
    position[axis] = position[axis] + interior.start[axis];
    zeros += interior.start[axis++];
  }
  const Coordinates source = substitute(padded.node().as<View>()->source, position);
  node.inputs[0] = view(padded.input(0), interior.shape, {.source = source}).id();
  node.origins = merge_origins(node.origins, padded.node().origins);
  return product.builder().append(std::move(node));
}

}  // namespace

Graph absorb_padding(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    const Conv* conv = graph[original].as<Conv>();
    if (conv == nullptr || std::ranges::max(conv->spreads) > 1) return copy;
    const std::optional<Interior> interior = interior_of(copy.input(0).node());
    return interior && target.preference(graph, original).operand ? padding_itself(copy, *interior) : copy;
  });
}

}  // namespace infer
