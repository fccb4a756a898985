// A layer norm or an RMS norm before linear layers needs no kernel of its own. Its gain goes into their weights, and
// its shift into their biases. Weights whose columns add up to zero do the centring. What is left is a factor for each
// row, which moves behind the product. Its kernel gets the sums for that from the kernel that wrote the rows, or else
// takes them as it multiplies.
//
// In BERT the norm's result is also a shortcut. The epilogue that adds it then does the norm again, from the same sums.
//
// Rounding the centred weights to halves costs as much as storing the rows as halves has: both grow with a row's mean
// over its deviation. The kernel reports a row for which that is large, as it does an overflow.

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "graph/analysis/norms.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Unless they were kept, each tile of columns sums its rows anew. With more columns than these, that takes longer than
/// a norm's own kernel.
constexpr int64_t kMostColumns = 8192;

bool feeds_tensor_cores(const Graph& graph, ValueId rows) {
  const Extents& shape = graph[rows].shape;
  const std::optional<Element> element = stored_element(graph, rows, coordinates_of(shape));
  return element && graph[element->value].storage.type == DataType::F16 &&
         copy_strides(graph, *element, shape, graph[rows].rank() - 1);
}

/// What becomes of a norm.
struct Folding {
  int64_t moment_columns = 0;  ///< For its rows.
  /// It keeps its kernel, and gives up only its gain and shift. Its readers' weights are then those of the model's
  /// other plans.
  bool stays = false;
};

class FoldingChooser {
 public:
  FoldingChooser(const Graph& graph, const Target& target)
      : graph_(graph), target_(target), uses_(graph), readers_(readers_among(regions_of(graph))) {}

  std::optional<Folding> choose(ValueId value) const {
    const Node& node = graph_[value];
    if (!node.is<Map>() || !node.is_stored || node.is_constant || uses_.is_output(value)) return std::nullopt;
    int64_t columns = 0;
    bool is_shortcut = false;
    for (const ValueId reader : uses_.readers(value)) {
      if (graph_[reader].is<MatMul>() && target_.sums_rows(graph_, reader)) {
        columns += graph_[reader].shape.back().typical();
      } else if (is_sum_with(graph_[reader], value)) {
        is_shortcut = true;
      } else {
        return std::nullopt;
      }
    }
    const std::optional<Norm> norm = columns > 0 ? match_norm(graph_, value) : std::nullopt;
    if (!norm || !feeds_tensor_cores(graph_, norm->rows)) return std::nullopt;

    bool can_read_moments = true;
    for (const ValueId root : readers_.at(value)) {
      const Region region = region_of(graph_, root);
      if (region.products.size() != 1 || target_.is_tuned(graph_, region) || reads_other_norm(region, value))
        return std::nullopt;
      // A kernel that could keep moments can read them too.
      if (graph_[region.products[0]].inputs[0] != value && !has_rows_of(region, value)) can_read_moments = false;
    }
    const bool is_kept = can_read_moments && can_keep_moments(norm->rows);
    const Folding folding{is_kept ? target_.moment_columns(graph_, region_of(graph_, norm->rows)) : 0};
    const bool shares_weights = target_.shares_weights();
    if (columns > kMostColumns && (folding.moment_columns == 0 || shares_weights)) return std::nullopt;
    if (!is_shortcut || folding.moment_columns != 0) return folding;
    return shares_weights ? std::optional(Folding{.stays = true}) : std::nullopt;
  }

 private:
  bool is_sum_with(const Node& sum, ValueId value) const {
    return sum.is(Function::Add) && sum.inputs[0] != sum.inputs[1] && surely_same_shape(sum.shape, graph_[value].shape);
  }

  /// An epilogue has the moments of one tensor.
  bool reads_other_norm(const Region& region, ValueId norm) const {
    return std::ranges::any_of(region.inputs, [&](ValueId input) {
      return input != norm && graph_[input].is<Map>() && !graph_[input].is_constant && match_norm(graph_, input);
    });
  }

  bool has_rows_of(const Region& region, ValueId norm) const {
    return surely_same_shape(graph_[region.products[0]].shape, graph_[norm].shape) &&
           only_maps_follow(graph_, region, {norm}, graph_[norm].shape) && target_.moment_columns(graph_, region) != 0;
  }

  bool can_keep_moments(ValueId rows) const {
    const Node& node = graph_[rows];
    return node.is_stored && !node.is_assembled && !node.is<Input>() && !uses_.is_output(rows);
  }

  const Graph& graph_;
  const Target& target_;
  Uses uses_;
  RegionReaders readers_;
};

class NormFolder {
 public:
  NormFolder(const Graph& graph, std::map<ValueId, Folding> foldings) : graph_(graph), foldings_(std::move(foldings)) {}

  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (foldings_.contains(original)) take_apart(copy, original);
    Graph& result = copy.builder().graph();
    const ValueId first_new = result.size();
    const Value replacement = replace(copy, original);
    if (replacement == copy) return copy;
    for (ValueId value = first_new; value < result.size(); ++value) {
      Node& added = result[value];
      added.is_stored = added.is_constant && !added.is<View>() && !added.is_literal();
      if (!added.is_constant) added.precision = node.precision;
    }
    result[replacement.id()].is_stored = node.is_stored;
    result[replacement.id()].storage = node.storage;
    return replacement;
  }

 private:
  /// A norm in the new graph.
  struct Parts {
    Norm norm;
    std::optional<Value> stored;  ///< Its standardized rows, if it stays.
  };
  /// A folded product before its bias, and that bias.
  struct Folded {
    Value scaled;
    std::optional<Value> bias;
  };

  void take_apart(Value copy, ValueId original) {
    Builder& builder = copy.builder();
    const std::optional<Norm> norm = match_norm(builder.graph(), copy.id());
    if (!norm || (norm->gain && !is_moderate_factor({builder, *norm->gain}))) return;
    Parts& parts = norms_.emplace(original, Parts{*norm}).first->second;
    const auto [moment_columns, stays] = foldings_.at(original);
    if (moment_columns != 0) builder.graph()[norm->rows].moment_columns = moment_columns;
    Node& standardized = builder.graph()[norm->standardized];
    if (!stays) {
      standardized.is_stored = false;
      return;
    }
    parts.stored = narrowed({builder, norm->standardized}, builder.graph()[norm->rows].type);
    Node& stored = builder.graph()[parts.stored->id()];
    stored.is_stored = true;
    stored.storage = graph_[original].storage;
    stored.precision = graph_[original].precision;
  }

  Value replace(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (node.is<MatMul>() && norms_.contains(node.inputs[0]))
      return finished(folded_.emplace(original, fold(copy, norms_.at(node.inputs[0]))).first->second, node.type);
    if (!node.is(Function::Add)) return copy;
    for (const int side : {0, 1}) {
      if (norms_.contains(node.inputs[side]))
        return narrowed(with_shortcut(copy.input(1 - side), norms_.at(node.inputs[side])), node.type);
    }
    // One bias is quicker than two.
    const auto product = folded_.find(node.inputs[0]);
    if (product == folded_.end() || graph_[product->first].is_stored || !adds_bias(copy)) return copy;
    const auto& [scaled, bias] = product->second;
    return bias ? finished({scaled, *bias + widened(copy.input(1))}, node.type) : copy;
  }

  Folded fold(Value product, const Parts& parts) {
    const Norm& norm = parts.norm;
    Builder& builder = product.builder();
    if (!parts.stored) builder.set_origins(merge_origins(product.node().origins, product.input(0).node().origins));
    const Value weights = widened(product.input(1));
    const auto down_the_rows = [&](ValueId vector) {
      return reshape(widened({builder, vector}), {weights.extent(0), 1});
    };
    const Value rows = parts.stored.value_or(Value(builder, norm.rows));
    // Layers that share their weights go on doing so.
    const std::tuple key(product.input(1).id(), norm.gain, norm.centres, rows.type());
    if (!folded_weights_.contains(key)) {
      const Value gained = norm.gain ? weights * down_the_rows(*norm.gain) : weights;
      folded_weights_.emplace(key, cast(norm.centres ? gained - mean(gained, {0}, true) : gained, rows.type()));
    }
    const Value sums = widened(matmul(rows, folded_weights_.at(key)));
    Folded folded{parts.stored ? sums : map(norm.scaling, {sums, Value(builder, norm.factor)})};
    if (norm.shift) folded.bias = reduce(Function::Add, weights * down_the_rows(*norm.shift), {0}, false);
    return folded;
  }

  /// The norm's shift joins the branch's bias, which leaves an epilogue two vectors.
  static Value with_shortcut(Value branch, const Parts& parts) {
    const Norm& norm = parts.norm;
    const auto own = [&](ValueId value) { return widened({branch.builder(), value}); };
    const Value standardized = own(parts.stored ? parts.stored->id() : norm.standardized);
    const Value gained = norm.gain ? standardized * own(*norm.gain) : standardized;
    if (!norm.shift) return widened(branch) + gained;
    if (branch.node().is_stored || !adds_bias(branch) || !is_moderate_term({branch.builder(), *norm.shift}))
      return widened(branch) + (gained + own(*norm.shift));
    return widened(branch.input(0)) + (widened(branch.input(1)) + own(*norm.shift)) + gained;
  }

  static bool adds_bias(Value sum) {
    return sum.node().is(Function::Add) && is_row_vector(sum.input(1).node(), sum.node()) &&
           is_moderate_term(sum.input(1));
  }
  static Value widened(Value value) { return cast(value, DataType::F32); }
  static Value narrowed(Value value, DataType type) {
    return type == value.type() ? value : value.builder().add(Map{Function::Cast, true}, {value}, type, value.shape());
  }
  static Value finished(const Folded& folded, DataType type) {
    return narrowed(folded.bias ? folded.scaled + *folded.bias : folded.scaled, type);
  }

  const Graph& graph_;
  std::map<ValueId, Folding> foldings_;
  std::map<ValueId, Parts> norms_;
  std::map<ValueId, Folded> folded_;
  std::map<std::tuple<ValueId, std::optional<ValueId>, bool, DataType>, Value> folded_weights_;
};

}  // namespace

Graph fold_norms(Graph graph, const Target& target) {
  const FoldingChooser chooser(graph, target);
  std::map<ValueId, Folding> foldings;
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (const std::optional<Folding> folding = chooser.choose(value)) foldings.emplace(value, *folding);
  }
  if (foldings.empty()) return graph;
  return rewrite(graph, NormFolder(graph, std::move(foldings)));
}

}  // namespace infer
