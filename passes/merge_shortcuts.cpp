// Two pointwise convolutions that are added, as a bottleneck's last one and its shortcut are, become one over the
// channels of both. Neither result then goes to memory and back.

#include <optional>

#include "graph/analysis/pointwise.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

struct Branch {
  ValueId product;
  std::optional<ValueId> bias;
};

bool is_pointwise_layer(const Graph& graph, const Node& node) {
  return node.is<Conv>() && !node.is_constant && node.type == DataType::F32 && has_pointwise_window(graph, node) &&
         graph[node.inputs[1]].is_constant;
}

/// The pixels that a pointwise convolution reads.
Value pixels_of(Value layer) {
  Extents shape = layer.shape();
  shape[1] = layer.input(0).extent(1);
  Coordinates source = coordinates_of(shape);
  for (int axis = 2; const int64_t stride : layer.node().as<Conv>()->strides) {
    source[axis] = source[axis] * stride;
    ++axis;
  }
  return view(layer.input(0), shape, {.source = source});
}

class ShortcutMerger {
 public:
  ShortcutMerger(const Graph& graph, const Target& target) : graph_(graph), target_(target), uses_(graph) {}

  Value operator()(Value copy, ValueId original) {
    const Node& sum = graph_[original];
    copies_.push_back(copy);
    if (!sum.is(Function::Add) || sum.inputs[0] == sum.inputs[1]) return copy;
    const std::optional<Branch> first = branch(sum.inputs[0], sum);
    const std::optional<Branch> second = branch(sum.inputs[1], sum);
    if (!first || !second || !gains(sum, {*first, *second}) || copies_many_weights({*first, *second})) return copy;
    return copies_.back() = merged(copy, {*first, *second});
  }

 private:
  std::optional<Branch> branch(ValueId term, const Node& sum) const {
    if (!uses_.is_single(term)) return std::nullopt;
    Branch found{term};
    if (const Node& node = graph_[term]; node.is(Function::Add) && graph_[node.inputs[1]].is_constant)
      found = {node.inputs[0], node.inputs[1]};
    const Node& layer = graph_[found.product];
    const bool suits = uses_.is_single(found.product) && is_pointwise_layer(graph_, layer) &&
                       surely_same_shape(layer.shape, sum.shape) && !target_.is_tuned_alone(graph_, found.product) &&
                       (!found.bias || is_moderate_term(copies_[*found.bias]));
    return suits ? std::optional(found) : std::nullopt;
  }

  /// A branch that skips pixels needs a copy of the others. A small sum is better off with two short layers.
  bool gains(const Node& sum, const std::vector<Branch>& branches) const {
    constexpr double kBytesOfTrip = 4;  // Of a half, to memory and back.
    const auto elements = static_cast<double>(element_count(sum.shape).typical());
    double saving = elements * kBytesOfTrip - target_.launch_cost();
    for (const Branch& one : branches) {
      const Node& layer = graph_[one.product];
      if (!skips_pixels(graph_, layer)) continue;
      const Extents& weights = graph_[layer.inputs[1]].shape;
      saving -= elements * kBytesOfTrip * static_cast<double>(weights[1]) / static_cast<double>(weights[0]) +
                target_.launch_cost();
    }
    return saving > 0;
  }

  /// The layers that gain most have many pixels, and so few weights.
  bool copies_many_weights(const std::vector<Branch>& branches) const {
    constexpr int64_t kMostCopied = 1 << 18;
    int64_t weights = 0;
    for (const Branch& one : branches) weights += element_count(graph_[graph_[one.product].inputs[1]].shape).typical();
    return target_.shares_weights() && weights > kMostCopied;
  }

  Value merged(Value sum, const std::vector<Branch>& branches) const {
    std::vector<int> origins = sum.node().origins;
    for (const Branch& one : branches) origins = merge_origins(origins, graph_[one.product].origins);
    for (const size_t term : {0, 1}) origins = merge_origins(origins, sum.input(term).node().origins);
    sum.builder().set_origins(origins);
    std::vector<Value> inputs;
    std::vector<Value> weights;
    std::optional<Value> bias;
    for (const Branch& one : branches) {
      inputs.push_back(pixels_of(copies_[one.product]));
      weights.push_back(copies_[one.product].input(1));
      if (one.bias) bias = bias ? *bias + copies_[*one.bias] : copies_[*one.bias];
    }
    const Value product = conv(concat(inputs, 1), concat(weights, 1), {});
    return bias ? product + *bias : product;
  }

  const Graph& graph_;
  const Target& target_;
  Uses uses_;
  std::vector<Value> copies_;
};

}  // namespace

Graph merge_shortcuts(const Graph& graph, const Target& target) {
  return rewrite(graph, ShortcutMerger(graph, target));
}

}  // namespace infer
