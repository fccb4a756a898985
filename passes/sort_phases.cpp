// PyTorch's pixel shuffle takes a pixel's channels from all over the convolution before it. With that convolution's
// weights sorted by phase, each pixel's channels are side by side, and its kernel can write them where they belong. The
// view that restores their order later merges with the shuffle.

#include <algorithm>
#include <optional>
#include <set>

#include "graph/analysis/inverse_view.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// A pixel with fewer channels than fill a vector gains nothing.
constexpr int64_t kVectorChannels = 8;

/// The one node that reads a value through its maps of floats, if nothing else reads any of them.
std::optional<ValueId> reader_after_maps(const Graph& graph, const Uses& uses, ValueId value) {
  for (std::set waiting{value}; !waiting.empty();) {
    const ValueId next = waiting.extract(waiting.begin()).value();
    const Node& node = graph[next];
    const bool is_step = node.is<Map>() && (is_float(node.type) || node.type == DataType::Bool) &&
                         surely_same_shape(node.shape, graph[value].shape);
    if (next != value && !is_step) return waiting.empty() ? std::optional(next) : std::nullopt;
    if (uses.is_output(next)) break;
    waiting.insert(uses.readers(next).begin(), uses.readers(next).end());
  }
  return std::nullopt;
}

/// How many neighbouring channels a view spreads over as many pixels. It is 1 for any other node.
int64_t phases_of(const Graph& graph, ValueId shuffle) {
  const Node& node = graph[shuffle];
  if (!node.is<View>() || node.rank() != graph[node.inputs[0]].rank() || node.shape[1].is_open() ||
      !surely_multiple(node.shape[1], kVectorChannels) || !inverse_of(graph, shuffle)) {
    return 1;
  }
  const int64_t phases = graph[node.inputs[0]].shape[1] / node.shape[1];
  const Index phase = node.as<View>()->source[1] - Index::variable(1, node.shape[1]) * phases;
  return phase.depends_on(1) ? 1 : phases;
}

Value sorted_by_phase(Value product, int64_t phases) {
  const int64_t channels = product.extent(1) / phases;
  const Value weights = product.input(1);
  Coordinates weight = coordinates_of(weights.shape());
  weight[0] = weight[0] % channels * phases + weight[0] / channels;
  const Value sorted = with_input(product, 1, view(weights, weights.shape(), {.source = weight}));
  sorted.builder().graph()[sorted.id()].name.clear();

  Coordinates source = coordinates_of(product.shape());
  source[1] = source[1] % phases * channels + source[1] / phases;
  return view(sorted, product.shape(), {.source = source});
}

}  // namespace

Graph sort_phases(const Graph& graph) {
  const Uses uses(graph);
  return rewrite(graph, [&](Value copy, ValueId original) {
    const Node& node = graph[original];
    if (!node.is<Conv>() || node.as<Conv>()->groups != 1 || !is_float(node.type) || node.shape[1].is_open() ||
        !graph[node.inputs[1]].is_constant) {
      return copy;
    }
    const std::optional<ValueId> shuffle = reader_after_maps(graph, uses, original);
    const int64_t phases = shuffle ? phases_of(graph, *shuffle) : 1;
    return phases > 1 ? sorted_by_phase(copy, phases) : copy;
  });
}

}  // namespace infer
