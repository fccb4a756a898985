// A depthwise convolution with several outputs for each channel suits no kernel on tensor cores, nor their strips. With
// each channel of its input repeated as often, it has one. Its weights and its sums stay as they are.

#include <utility>

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// With more, writing the copies takes longer than a slow kernel does.
constexpr int64_t kMostCopies = 8;

Value with_repeated_channels(Value product, int64_t copies) {
  Extents shape = product.input(0).shape();
  shape[1] *= copies;
  Coordinates source = coordinates_of(shape);
  source[1] = source[1] / copies;
  Node node = product.node();
  node.inputs[0] = view(product.input(0), shape, {.source = source}).id();
  std::get<Conv>(node.operation).groups *= copies;
  return product.builder().append(std::move(node));
}

}  // namespace

Graph repeat_channels(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    const Conv* conv = graph[original].as<Conv>();
    if (conv == nullptr || conv->groups == 1 || !surely_equal(copy.input(1).extent(1), 1)) return copy;
    const int64_t copies = copy.extent(1) / conv->groups;
    if (copies < 2 || copies > kMostCopies || target.is_tuned_alone(graph, original)) return copy;
    const Value repeated = with_repeated_channels(copy, copies);
    // Only the kernels that it is meant for ask anything of their operand.
    return target.preference(copy.builder().graph(), repeated.id()).operand ? repeated : copy;
  });
}

}  // namespace infer
