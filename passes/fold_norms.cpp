// A layer norm or an RMS norm before linear layers needs no kernel of its own. Its gain goes into their weights, and
// its shift into their biases. Weights whose columns add up to zero do the centring. What is left is a factor for each
// row, which moves behind the product, whose kernel takes the sums for it from the rows that it multiplies.
//
// Rounding the centred weights to halves costs as much as storing the rows as halves has: both grow with a row's mean
// over its deviation. The kernel reports a row for which that is large, as it does an overflow.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "graph/analysis/moments.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Each tile of columns sums its rows anew. With more columns than these, that takes longer than a norm's own kernel.
constexpr int64_t kMostColumns = 8192;

/// (rows, perhaps centred) * factor * gain + shift, or the same with a division by the factor.
struct Norm {
  ValueId rows;
  bool centres;
  Function scaling;
  ValueId factor;
  std::optional<ValueId> gain;
  std::optional<ValueId> shift;
};

bool is_row_vector(const Node& vector, const Node& rows) {
  return vector.is_constant && vector.rank() > 0 && surely_equal(element_count(vector.shape), rows.shape.back()) &&
         surely_equal(vector.shape.back(), rows.shape.back());
}

bool feeds_tensor_cores(const Graph& graph, ValueId rows) {
  const Extents& shape = graph[rows].shape;
  const std::optional<Element> element = stored_element(graph, rows, coordinates_of(shape));
  return element && graph[element->value].storage.type == DataType::F16 &&
         copy_strides(graph, *element, shape, graph[rows].rank() - 1);
}

std::optional<Norm> match_norm(const Graph& graph, ValueId root) {
  Norm norm{};
  ValueId value = root;
  const auto skip_casts = [&] {
    const auto is_half_or_float = [&](ValueId one) {
      return graph[one].type == DataType::F16 || graph[one].type == DataType::F32;
    };
    while (graph[value].is(Function::Cast) && is_half_or_float(graph[value].inputs[0])) value = graph[value].inputs[0];
  };
  for (const auto& [function, vector] : {std::pair(Function::Add, &norm.shift), {Function::Multiply, &norm.gain}}) {
    skip_casts();
    if (!graph[value].is(function) || !is_row_vector(graph[graph[value].inputs[1]], graph[root])) continue;
    *vector = graph[value].inputs[1];
    value = graph[value].inputs[0];
  }
  skip_casts();
  const Node& scaled = graph[value];
  if (scaled.type != DataType::F32 || (!scaled.is(Function::Multiply) && !scaled.is(Function::Divide))) return {};
  norm.scaling = scaled.as<Map>()->function;
  norm.factor = scaled.inputs[1];
  norm.centres = is_centred_row(graph, scaled.inputs[0]);
  norm.rows = before_widening(graph, norm.centres ? graph[scaled.inputs[0]].inputs[0] : scaled.inputs[0]);

  Extents one_column = graph[root].shape;
  one_column.back() = 1;
  const std::vector<ValueId> sums = region_of(graph, root).reductions;
  const auto is_of_rows = [&](ValueId sum) {
    const std::optional<RowMoment> moment = row_moment(graph, sum);
    return moment && moment->rows == norm.rows;
  };
  const bool matches = !sums.empty() && std::ranges::all_of(sums, is_of_rows) &&
                       surely_same_shape(graph[norm.factor].shape, one_column) &&
                       surely_same_shape(graph[norm.rows].shape, graph[root].shape) &&
                       feeds_tensor_cores(graph, norm.rows);
  return matches ? std::optional(norm) : std::nullopt;
}

/// The stored maps that only linear layers read, all of whose kernels could sum their rows.
std::set<ValueId> only_multiplied(const Graph& graph, const Target& target) {
  const Uses uses(graph);
  std::set<ValueId> maps;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (!node.is<Map>() || !node.is_stored || node.is_constant || uses.is_output(value)) continue;
    int64_t columns = 0;
    const auto sums_rows = [&](ValueId reader) {
      if (!graph[reader].is<MatMul>() || !target.sums_rows(graph, reader)) return false;
      columns += graph[reader].shape.back().typical();
      return columns <= kMostColumns;
    };
    if (std::ranges::all_of(uses.readers(value), sums_rows)) maps.insert(value);
  }
  if (maps.empty()) return maps;
  for (const Region& region : regions_of(graph)) {
    if (!region.products.empty() && target.is_tuned(graph, region)) maps.erase(graph[region.products[0]].inputs[0]);
  }
  return maps;
}

class NormFolder {
 public:
  NormFolder(const Graph& graph, std::set<ValueId> candidates) : graph_(graph), candidates_(std::move(candidates)) {}

  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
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
  /// A folded product before its bias, and that bias.
  struct Folded {
    Value scaled;
    std::optional<Value> bias;
  };

  Value replace(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (node.is<MatMul>() && candidates_.contains(node.inputs[0])) {
      const std::optional<Norm> norm = match_norm(copy.builder().graph(), copy.input(0).id());
      if (norm && (!norm->gain || is_moderate_factor({copy.builder(), *norm->gain}))) {
        return finished(folded_.emplace(original, fold(copy, *norm)).first->second, node.type);
      }
    }
    // One bias is quicker than two.
    const auto product = node.is(Function::Add) ? folded_.find(node.inputs[0]) : folded_.end();
    if (product == folded_.end() || graph_[product->first].is_stored || !is_row_vector(graph_[node.inputs[1]], node) ||
        !is_moderate_term(copy.input(1))) {
      return copy;
    }
    const auto& [scaled, bias] = product->second;
    return bias ? finished({scaled, *bias + cast(copy.input(1), DataType::F32)}, node.type) : copy;
  }

  Folded fold(Value product, const Norm& norm) {
    Builder& builder = product.builder();
    builder.set_origins(merge_origins(product.node().origins, product.input(0).node().origins));
    const Value weights = cast(product.input(1), DataType::F32);
    const auto down_the_rows = [&](ValueId vector) {
      return reshape(cast({builder, vector}, DataType::F32), {weights.extent(0), 1});
    };
    const Value rows(builder, norm.rows);
    // Layers that share their weights go on doing so.
    const std::tuple key(product.input(1).id(), norm.gain, norm.centres, rows.type());
    if (!folded_weights_.contains(key)) {
      const Value gained = norm.gain ? weights * down_the_rows(*norm.gain) : weights;
      folded_weights_.emplace(key, cast(norm.centres ? gained - mean(gained, {0}, true) : gained, rows.type()));
    }
    const Value sums = matmul(rows, folded_weights_.at(key));
    Folded folded{map(norm.scaling, {cast(sums, DataType::F32), Value(builder, norm.factor)})};
    if (norm.shift) folded.bias = reduce(Function::Add, weights * down_the_rows(*norm.shift), {0}, false);
    return folded;
  }

  static Value finished(const Folded& folded, DataType type) {
    const Value sum = folded.bias ? folded.scaled + *folded.bias : folded.scaled;
    return type == sum.type() ? sum : sum.builder().add(Map{Function::Cast, true}, {sum}, type, sum.shape());
  }

  const Graph& graph_;
  std::set<ValueId> candidates_;
  std::map<ValueId, Folded> folded_;
  std::map<std::tuple<ValueId, std::optional<ValueId>, bool, DataType>, Value> folded_weights_;
};

}  // namespace

Graph fold_norms(Graph graph, const Target& target) {
  std::set<ValueId> candidates = only_multiplied(graph, target);
  if (candidates.empty()) return graph;
  return rewrite(graph, NormFolder(graph, std::move(candidates)));
}

}  // namespace infer
