// A rotary embedding turns the queries and keys after their linear layer, and would be a layer of its own. Written in
// the columns of that product instead, it can be part of its epilogue. `join-products` then makes it so.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "graph/analysis/partners.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// heads * cosines + concat(-second half, first half) * sines, where the heads are a view of a linear layer.
struct Rotation {
  ValueId heads;
  ValueId cosines;
  ValueId sines;
  std::vector<ValueId> members;  ///< All that lead from the layer to the result.
  Extents rows;                  ///< The heads' shape, with 1 for their number and for their features.
  Range columns;                 ///< Of the layer.
};

/// The MatMul of a layer that has at most a bias.
std::optional<ValueId> product_behind(const Graph& graph, ValueId layer) {
  if (graph[layer].is(Function::Add) && graph[graph[layer].inputs[1]].is_constant) layer = graph[layer].inputs[0];
  const Node& node = graph[layer];
  return node.is<MatMul>() && !node.is_constant && graph[node.inputs[1]].is_constant ? std::optional(layer)
                                                                                     : std::nullopt;
}

/// Whether `half` shows half of the features of `heads`, from `first` on.
bool is_half_of(const Node& half, const Node& heads, Extent first) {
  if (!half.is<View>() || half.inputs != heads.inputs || !half.as<View>()->condition.empty()) return false;
  Coordinates position = coordinates_of(half.shape);
  position.back() = position.back() + first;
  return surely_equal(half.shape.back() * 2, heads.shape.back()) &&
         half.as<View>()->source == substitute(heads.as<View>()->source, position);
}

/// Sets the rows and columns, if the heads are neighbours in every row of their layer.
bool locate_heads(const Graph& graph, Rotation& rotation) {
  const Node& heads = graph[rotation.heads];
  const Extents& layer = graph[heads.inputs[0]].shape;
  const Coordinates& source = heads.as<View>()->source;
  Extents columns = rotation.rows = heads.shape;
  for (int axis = 0; axis < heads.rank(); ++axis) (source.back().depends_on(axis) ? rotation.rows : columns)[axis] = 1;
  const Extent first = source.back().constant_part();
  if (columns.is_open() || first.is_open() || layer.back().is_open()) return false;
  rotation.columns = {first, first + element_count(columns) - 1};

  const auto number_in = [&](const Extents& part) {
    return flatten(broadcast_position(coordinates_of(heads.shape), part), part);
  };
  return surely_multiple(first, heads.shape.back()) && surely_multiple(layer.back(), heads.shape.back()) &&
         surely_equal(element_count(rotation.rows) * layer.back(), element_count(layer)) &&
         flatten(source, layer) == number_in(rotation.rows) * layer.back() + number_in(columns) + first;
}

/// Whether it has a number for each feature, and the same for all heads.
bool is_table(const Node& table, const Rotation& rotation, Extent features) {
  const auto has_room = [](Extent own, Extent rows) { return surely_equal(own, 1) || surely_equal(own, rows); };
  return table.rank() >= 2 && surely_equal(table.shape.back(), features) &&
         std::equal(table.shape.rbegin() + 1, table.shape.rend(), rotation.rows.rbegin() + 1, has_room);
}

std::optional<Rotation> match_rotation(const Graph& graph, ValueId result) {
  const auto is_product = [&](ValueId term) { return graph[term].is(Function::Multiply); };
  if (!graph[result].is(Function::Add) || !std::ranges::all_of(graph[result].inputs, is_product)) return std::nullopt;
  const std::vector<ValueId>& terms = graph[result].inputs;
  const std::vector<ValueId>& straight = graph[terms[0]].inputs;
  const std::vector<ValueId>& crossed = graph[terms[1]].inputs;
  const Node& heads = graph[straight[0]];
  const Node& swapped = graph[crossed[0]];
  if (!heads.is<View>() || !heads.as<View>()->condition.empty() || !product_behind(graph, heads.inputs[0]) ||
      !surely_same_shape(heads.shape, graph[result].shape) || !surely_same_shape(swapped.shape, heads.shape) ||
      !swapped.is<Concat>() || swapped.inputs.size() != 2 || !graph[swapped.inputs[0]].is(Function::Negate)) {
    return std::nullopt;
  }
  const ValueId first = swapped.inputs[1];
  const ValueId second = graph[swapped.inputs[0]].inputs[0];
  const Extent features = heads.shape.back();
  Rotation rotation{straight[0],
                    straight[1],
                    crossed[1],
                    {terms[0], terms[1], straight[0], crossed[0], swapped.inputs[0], first, second}};
  const bool matches = is_half_of(graph[first], heads, 0) && is_half_of(graph[second], heads, features / 2) &&
                       locate_heads(graph, rotation) && is_table(graph[rotation.cosines], rotation, features) &&
                       is_table(graph[rotation.sines], rotation, features);
  return matches ? std::optional(rotation) : std::nullopt;
}

/// Those of one layer, by their results.
using Rotations = std::map<ValueId, Rotation>;

/// Whether they differ only in their columns, and nothing else needs those as they were.
bool can_share_epilogue(const Graph& graph, const Uses& uses, ValueId layer, const Rotations& rotations) {
  const Rotation& first = rotations.begin()->second;
  std::set<ValueId> members;
  for (const auto& [result, rotation] : rotations) {
    if (rotation.cosines != first.cosines || rotation.sines != first.sines ||
        !surely_same_shape(rotation.rows, first.rows)) {
      return false;
    }
    members.insert(rotation.members.begin(), rotation.members.end());
  }
  const auto is_inside = [&](ValueId reader) { return members.contains(reader) || rotations.contains(reader); };
  const auto is_private = [&](ValueId member) {
    return !uses.is_output(member) && std::ranges::all_of(uses.readers(member), is_inside);
  };
  const auto is_member_or_apart = [&](ValueId reader) {
    const View* view = graph[reader].as<View>();
    return members.contains(reader) || (view != nullptr && std::ranges::all_of(rotations, [&](const auto& entry) {
                                          const Range read = view->source.back().range();
                                          return read.high < entry.second.columns.low ||
                                                 read.low > entry.second.columns.high;
                                        }));
  };
  return !uses.is_output(layer) && std::ranges::all_of(members, is_private) &&
         std::ranges::all_of(uses.readers(layer), is_member_or_apart);
}

/// By their layer.
std::map<ValueId, Rotations> foldable_rotations(const Graph& graph, const Target& target) {
  std::map<ValueId, Rotations> layers;
  std::vector<bool> follows_layer(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    const auto follows = [&](ValueId input) -> bool { return follows_layer[input]; };
    follows_layer[value] = product_behind(graph, value) || std::ranges::any_of(graph[value].inputs, follows);
    const std::optional<Rotation> rotation = match_rotation(graph, value);
    if (rotation && graph[value].precision == Precision::F16 && !follows(rotation->cosines) &&
        !follows(rotation->sines))
      layers[graph[rotation->heads].inputs[0]].emplace(value, *rotation);
  }
  if (layers.empty()) return layers;
  const Uses uses(graph);
  const std::vector<double> magnitudes = typical_magnitudes(graph);
  // The tables become halves, and so does the result.
  const auto suits_halves = [&](const Rotation& rotation) {
    return is_moderate_magnitude(magnitudes[rotation.cosines]) && is_moderate_magnitude(magnitudes[rotation.sines]);
  };
  std::erase_if(layers, [&](const auto& entry) {
    const auto& [layer, rotations] = entry;
    const ValueId product = product_behind(graph, layer).value();
    return graph[layer].storage.type != DataType::F16 || !suits_halves(rotations.begin()->second) ||
           !can_share_epilogue(graph, uses, layer, rotations) ||
           !target.holds_partners(graph, product, graph[rotations.begin()->first].shape.back() / 2) ||
           target.is_tuned_alone(graph, product);
  });
  return layers;
}

/// Each layer's tables come before it.
std::vector<ValueId> tables_first(const Graph& graph, const std::map<ValueId, Rotations>& layers) {
  std::vector<ValueId> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<ValueId> due = order;
  for (const auto& [layer, rotations] : layers) {
    const Rotation& first = rotations.begin()->second;
    for (const ValueId table : {first.cosines, first.sines}) due[table] = std::min(due[table], layer - 1);
  }
  for (ValueId value = graph.size(); value-- > 0;) {
    for (const ValueId input : graph[value].inputs) due[input] = std::min(due[input], due[value]);
  }
  std::ranges::stable_sort(order, {}, [&](ValueId value) { return due[value]; });
  return order;
}

/// As halves, in the squares of eight rows by eight columns of which a warp holds the sums.
Value in_squares(Value table) {
  std::vector<Layout::Level> levels(table.rank());
  for (int axis = 0; Layout::Level & level : levels) level.axis = axis++;
  int tokens = table.rank() - 2;
  while (tokens > 0 && surely_equal(table.extent(tokens), 1)) --tokens;
  levels.insert(levels.end(), {{tokens, 8}, {table.rank() - 1, 8}});
  return reordered(table, {DataType::F16, Layout(levels)});
}

Value negate_first_half(Value sines) {
  const Extent features = sines.extent(-1);
  return where(less(iota(sines.builder(), {features}, Index::variable(0, features)), features / 2), -sines, sines);
}

class RotationFolder {
 public:
  RotationFolder(const Graph& graph, const std::map<ValueId, Rotations>& layers) : graph_(graph), layers_(layers) {
    for (const auto& [layer, rotations] : layers) {
      for (const auto& [result, rotation] : rotations) heads_.emplace(result, rotation.heads);
    }
  }

  Value operator()(Value copy, ValueId original) {
    copies_.emplace(original, copy);
    if (const auto layer = layers_.find(original); layer != layers_.end())
      turned_.emplace(original, turn(copy, layer->second));
    const Node& shown = graph_[heads_.contains(original) ? heads_.at(original) : original];
    if (!shown.is<View>() || !turned_.contains(shown.inputs[0])) return copy;
    Node node = copy.node();
    node.operation = shown.operation;
    node.inputs = {turned_.at(shown.inputs[0]).id()};
    return copy.builder().append(std::move(node));
  }

 private:
  /// The layer, with the rotated heads in place of theirs.
  Value turn(Value layer, const Rotations& rotations) {
    Builder& builder = layer.builder();
    const ValueId first_new = builder.graph().size();
    std::vector<int> origins;
    for (const auto& [result, rotation] : rotations) {
      origins = merge_origins(origins, graph_[result].origins);
      for (const ValueId member : rotation.members) origins = merge_origins(origins, graph_[member].origins);
    }
    builder.set_origins(origins);

    const Rotation& first = rotations.begin()->second;
    const Extents shape = layer.shape();
    const int64_t features = graph_[first.heads].shape.back();
    const Coordinates position = coordinates_of(shape);
    Coordinates in_heads =
        unflatten(flatten({position.begin(), position.end() - 1}, {shape.begin(), shape.end() - 1}), first.rows);
    in_heads.back() = position.back() % features;
    const auto factors = [&](ValueId table, bool has_signs) {
      const std::pair key(table, has_signs);
      if (!tables_.contains(key))
        tables_.emplace(key, in_squares(has_signs ? negate_first_half(copies_.at(table)) : copies_.at(table)));
      return view(tables_.at(key), shape, {.source = broadcast_position(in_heads, graph_[table].shape)});
    };
    const Value straight = layer * factors(first.cosines, false);
    const Value partners = view(layer, shape, {.source = partner_of(position, features / 2)});
    const Value all = straight + partners * factors(first.sines, true);

    // One condition for all would be a constant, which the epilogue had to load.
    Value turned = layer;
    for (const auto& [result, rotation] : rotations) {
      const auto [low, high] = rotation.columns;
      const View is_rotated{.condition = {{position.back() - low, high + 1 - low}}, .fill = 0.0};
      turned = where(view(builder.scalar(DataType::Bool, 1.0), shape, is_rotated), all, turned);
    }
    for (Node& added : std::span(builder.graph().nodes).subspan(first_new)) {
      if (!added.is_constant) added.precision = Precision::F16;
    }
    builder.graph()[turned.id()].storage.type = DataType::F16;
    return turned;
  }

  const Graph& graph_;
  const std::map<ValueId, Rotations>& layers_;
  std::map<ValueId, ValueId> heads_;  ///< By the result of their rotation.
  std::map<ValueId, Value> copies_;
  std::map<ValueId, Value> turned_;
  std::map<std::pair<ValueId, bool>, Value> tables_;
};

}  // namespace

Graph fold_rotations(Graph graph, const Target& target) {
  const std::map<ValueId, Rotations> layers = foldable_rotations(graph, target);
  if (layers.empty()) return graph;
  return rewrite(graph, tables_first(graph, layers), RotationFolder(graph, layers));
}

}  // namespace infer
