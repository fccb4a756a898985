// Linear layers that read the same rows, as attention's three do, become one with all their columns. Its tiles can be
// wider, and there are fewer layers to wait for. Every column is summed as before.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/analysis/four_bits.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Each layer's columns then start on a whole vector of halves.
constexpr int64_t kColumnAlignment = 8;
constexpr size_t kMostSiblings = 8;

struct Linear {
  ValueId weights;
  std::optional<ValueId> bias;
  ValueId end;
};

/// Nothing for a layer whose kernel would do maps after its bias.
std::optional<Linear> bare_linear(const Graph& graph, const Uses& uses, ValueId product) {
  const Node& node = graph[product];
  if (!node.is<MatMul>() || node.is_constant || !is_float(node.type)) return std::nullopt;
  const Node& weights = graph[node.inputs[1]];
  if (!weights.is_constant || weights.rank() != 2 || weights.shape[1] % kColumnAlignment != 0 ||
      element_count(weights.shape) == 0 || four_bit_matrix(graph, node.inputs[1])) {
    return std::nullopt;
  }
  Linear linear{.weights = node.inputs[1], .end = product};
  if (uses.is_single(product)) {
    const ValueId next = uses.readers(product)[0];
    const Node& sum = graph[next];
    if (sum.is(Function::Add) && graph[sum.inputs[1]].is_constant &&
        surely_same_shape(graph[sum.inputs[1]].shape, {weights.shape[1]})) {
      linear = {linear.weights, sum.inputs[1], next};
    }
  }
  const auto is_view = [&](ValueId reader) { return graph[reader].is<View>(); };
  return !uses.is_output(linear.end) && std::ranges::all_of(uses.readers(linear.end), is_view) ? std::optional(linear)
                                                                                               : std::nullopt;
}

/// By the rows that they read.
using Siblings = std::map<ValueId, std::vector<Linear>>;

Siblings sibling_layers(const Graph& graph, const Target& target) {
  const Uses uses(graph);
  Siblings siblings;
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (const std::optional<Linear> linear = bare_linear(graph, uses, value);
        linear && !target.is_tuned_alone(graph, value))
      siblings[graph[value].inputs[0]].push_back(*linear);
  }
  std::erase_if(siblings,
                [](const auto& entry) { return entry.second.size() < 2 || entry.second.size() > kMostSiblings; });
  return siblings;
}

/// The first of some siblings can then read the weights of all.
std::vector<ValueId> constants_first(const Graph& graph) {
  std::vector<ValueId> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](ValueId value) { return graph[value].is_constant; });
  return order;
}

class ProductMerger {
 public:
  ProductMerger(const Graph& graph, Siblings siblings) : graph_(graph), siblings_(std::move(siblings)) {
    for (const auto& [left, layers] : siblings_) {
      for (Extent start = 0; const Linear& layer : layers) {
        parts_[layer.end] = {left, start};
        start += graph[layer.end].shape.back();
      }
    }
  }

  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (const auto part = parts_.find(original); part != parts_.end()) {
      const auto [left, start] = part->second;
      if (!merged_.contains(left)) merged_.emplace(left, merge(left));
      copy = slice(merged_.at(left), node.rank() - 1, start, node.shape.back());
    } else if (node.is<View>() && parts_.contains(node.inputs[0])) {
      copy = view(copy.input(0), node.shape, *node.as<View>());
    }
    return copies_.emplace(original, copy).first->second;
  }

 private:
  Value merge(ValueId left) {
    const std::vector<Linear>& layers = siblings_.at(left);
    Builder& builder = copies_.at(left).builder();
    std::vector<int> origins;
    std::vector<ValueId> key;
    std::vector<Value> weights;
    std::vector<Value> biases;
    for (const auto& [own_weights, bias, end] : layers) {
      origins = merge_origins(origins, graph_[end].origins);
      if (bias) origins = merge_origins(origins, graph_[graph_[end].inputs[0]].origins);
      weights.push_back(copies_.at(key.emplace_back(own_weights)));
      // Adding -0 changes nothing.
      biases.push_back(bias ? copies_.at(*bias)
                            : broadcast(builder.scalar(graph_[end].type, -0.0), {graph_[end].shape.back()}));
    }
    builder.set_origins(origins);
    // Layers that share their weights go on doing so.
    if (!joined_weights_.contains(key)) joined_weights_.emplace(key, concat(weights, 1));
    const Value product = matmul(copies_.at(left), joined_weights_.at(key));
    const bool has_bias = std::ranges::any_of(layers, [](const Linear& layer) { return layer.bias.has_value(); });
    return has_bias ? product + concat(biases, 0) : product;
  }

  const Graph& graph_;
  Siblings siblings_;
  std::map<ValueId, std::pair<ValueId, Extent>> parts_;  ///< For each layer's end, its rows and its first column.
  std::map<ValueId, Value> copies_;
  std::map<ValueId, Value> merged_;
  std::map<std::vector<ValueId>, Value> joined_weights_;
};

}  // namespace

Graph merge_products(Graph graph, const Target& target) {
  Siblings siblings = sibling_layers(graph, target);
  if (siblings.empty()) return graph;
  return rewrite(graph, constants_first(graph), ProductMerger(graph, std::move(siblings)));
}

}  // namespace infer
