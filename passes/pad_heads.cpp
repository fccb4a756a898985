// Attention's kernel moves whole vectors, so heads of 26 or 30 features would leave it three kernels and a copy of each
// operand. Zeros after a head's features change no score, and give zeros in the result. Where linear layers make the
// heads and read the result, the zeros go into their weights, and nothing is copied.

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "graph/analysis/four_bits.hpp"
#include "graph/builder/views.hpp"
#include "passes/padded_runs.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

bool has_plain_weights(const Graph& graph, const Node& node) {
  return node.is<MatMul>() && is_float(node.type) && graph[node.inputs[1]].is_constant &&
         graph[node.inputs[1]].rank() == 2 && !four_bit_matrix(graph, node.inputs[1]);
}

/// A linear layer with any bias, and with zeros among its columns.
std::optional<Value> layer_with_zeros(Value layer, Run head) {
  const Node node = layer.node();
  const Extent columns = head.widened(layer.extent(-1));
  if (has_plain_weights(layer.builder().graph(), node))
    return resized(layer, {layer.input(0), with_zeros(layer.input(1), 1, head)}, columns);
  if (!node.is(Function::Add) || !layer.input(1).node().is_constant ||
      !surely_same_shape(layer.input(1).shape(), {layer.extent(-1)}) ||
      !surely_same_shape(layer.input(0).shape(), node.shape)) {
    return std::nullopt;
  }
  const std::optional<Value> product = layer_with_zeros(layer.input(0), head);
  if (!product) return std::nullopt;
  return resized(layer, {*product, with_zeros(layer.input(1), 0, head)}, columns);
}

/// Whether a view shows whole heads of its operand's columns along an axis.
bool cuts_heads(Value heads, int axis) {
  const View* cut = heads.node().as<View>();
  if (cut == nullptr || !cut->condition.empty() || cut->source.empty()) return false;
  const Extent features = heads.extent(axis);
  const Index start = cut->source.back() - Index::variable(axis, features);
  return surely_multiple(heads.input(0).extent(-1), features) && start.is_multiple_of(features) &&
         !start.depends_on(axis) &&
         std::none_of(cut->source.begin(), cut->source.end() - 1, [&](const Index& at) { return at.depends_on(axis); });
}

/// A view that puts the heads of its operand side by side, for `padded` in that operand's place.
std::optional<Value> joined_heads(Value joined, Value padded, Run head) {
  const View join = *joined.node().as<View>();
  Extents shape = joined.shape();
  const int last = joined.rank() - 1;
  if (!join.condition.empty() || !surely_multiple(shape.back(), head.length)) return std::nullopt;
  Coordinates position = coordinates_of(shape);
  const Index feature = Index::variable(last + 1, head.length);
  position.back() = Index::variable(last, shape.back() / head.length) * head.length + feature;
  Coordinates source = substitute(join.source, position);
  if (std::exchange(source.back(), 0) != feature ||
      std::ranges::any_of(source, [&](const Index& at) { return at.depends_on(last + 1); })) {
    return std::nullopt;
  }
  shape.back() = head.widened(shape.back());
  position = coordinates_of(shape);
  const Index column = position.back();
  position.back() = column / head.padded;
  source = substitute(source, position);
  source.back() = column % head.padded;
  return view(padded, shape, {.source = source});
}

class HeadPadder {
 public:
  HeadPadder(const Graph& graph, const Target& target) : graph_(graph), uses_(graph) {
    for (ValueId value = 0; value < graph.size(); ++value) {
      const std::optional<Attention> attention = match_attention(graph, value);
      // One product is padded in one way, even if its result is the scores of another attention.
      if (!attention || mixings_.contains(attention->scores)) continue;
      const auto note = [&](std::map<ValueId, Run>& products, ValueId product, Extent features) {
        if (features.is_open()) return;
        const int64_t padded = round_up(features, target.head_multiple(graph, *attention));
        if (padded != features) products.emplace(product, Run{features, padded});
      };
      note(scorings_, attention->scores, graph[graph[attention->scores].inputs[0]].shape.back());
      note(mixings_, value, graph[value].shape.back());
    }
  }

  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (const auto scoring = scorings_.find(original); scoring != scorings_.end()) {
      const Value queries = operand(copy, original, 0, -1, scoring->second);
      return resized(copy, {queries, operand(copy, original, 1, -2, scoring->second)}, copy.extent(-1));
    }
    if (const auto mixing = mixings_.find(original); mixing != mixings_.end()) {
      const Run head = mixing->second;
      const Value result = resized(copy, {copy.input(0), operand(copy, original, 1, -1, head)}, head.padded);
      return slice(result, result.rank() - 1, 0, head.length);
    }
    if (!has_plain_weights(graph_, node) || !graph_[node.inputs[0]].is<View>()) return copy;
    const auto mixing = mixings_.find(graph_[node.inputs[0]].inputs[0]);
    if (mixing == mixings_.end()) return copy;
    const std::optional<Value> rows = joined_heads(copy.input(0), copy.input(0).input(0).input(0), mixing->second);
    return rows ? resized(copy, {*rows, with_zeros(copy.input(1), 0, mixing->second)}, copy.extent(-1)) : copy;
  }

 private:
  /// An operand of a product, with zeros after its features. Their axis counts from the end.
  Value operand(Value product, ValueId original, size_t which, int axis, Run head) {
    const Value heads = product.input(which);
    axis += heads.rank();
    if (!cuts_heads(heads, axis) || !only_gives_heads(graph_[graph_[original].inputs[which]].inputs[0]))
      return with_zeros(heads, axis, head);
    const auto [layer, is_new] = layers_.try_emplace({heads.input(0).id(), head.length});
    if (is_new) layer->second = layer_with_zeros(heads.input(0), head);
    if (!layer->second) return with_zeros(heads, axis, head);

    Extents shape = heads.shape();
    shape[axis] = head.padded;
    Coordinates first = coordinates_of(shape);
    const Index feature = std::exchange(first[axis], 0);
    Coordinates source = substitute(heads.node().as<View>()->source, first);
    source.back() = source.back() / head.length * head.padded + feature;
    return view(*layer->second, shape, {.source = source});
  }

  /// Otherwise the layer would be computed twice.
  bool only_gives_heads(ValueId layer) const {
    const auto is_padded = [&](ValueId product) { return scorings_.contains(product) || mixings_.contains(product); };
    return !uses_.is_output(layer) && std::ranges::all_of(uses_.readers(layer), [&](ValueId heads) {
      return !uses_.is_output(heads) && std::ranges::all_of(uses_.readers(heads), is_padded);
    });
  }

  const Graph& graph_;
  Uses uses_;
  std::map<ValueId, Run> scorings_;  ///< By the products of queries and keys that need zeros.
  std::map<ValueId, Run> mixings_;   ///< By those of shares and values.
  std::map<std::pair<ValueId, int64_t>, std::optional<Value>> layers_;  ///< With zeros, by layer and size of head.
};

}  // namespace

Graph pad_heads(const Graph& graph, const Target& target) { return rewrite(graph, HeadPadder(graph, target)); }

}  // namespace infer
