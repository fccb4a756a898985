// A linear layer treats each row alike, so a view that only rearranges rows can go on either side of it. Exporters
// leave such views where they cost most: before the layer, where they scatter its input, and between the layer and the
// sum that follows it, where they keep that sum out of its epilogue.

#include <algorithm>
#include <map>
#include <set>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

bool moves_whole_rows(Value value) {
  const View* rows = value.node().as<View>();
  if (rows == nullptr || !rows->condition.empty() || value.rank() < 2 || rows->source.size() < 2) return false;
  const auto varies_along_row = [&](const Index& index) { return index.depends_on(value.rank() - 1); };
  return surely_equal(value.size(), value.input(0).size()) &&
         surely_equal(value.extent(-1), value.input(0).extent(-1)) &&
         rows->source.back() == coordinates_of(value.shape()).back() &&
         std::none_of(rows->source.begin(), rows->source.end() - 1, varies_along_row);
}

/// Whether a node is a linear layer, or the addition of its bias, applied to the rows of its first operand.
bool treats_rows_alike(Value value) {
  const bool is_layer = value.node().is<MatMul>();
  if (!is_layer && !value.node().is(Function::Add)) return false;
  const Value parameters = value.input(1);
  return parameters.node().is_constant && (is_layer ? parameters.rank() == 2 : parameters.rank() <= 1) &&
         (is_layer || value.shape() == value.input(0).shape());
}

/// The node `step`, applied to other rows.
Value applied_to(Value step, Value rows) {
  Builder& builder = step.builder();
  builder.set_origins(step.node().origins);
  return step.node().is<MatMul>() ? matmul(rows, step.input(1)) : rows + step.input(1);
}

/// `value` with its rows rearranged as `model`, a view, rearranges those of its own operand.
Value rearranged_like(Value model, Value value) {
  Extents shape = model.shape();
  shape.back() = value.extent(-1);
  View rows = *model.node().as<View>();
  rows.source.back() = coordinates_of(shape).back();
  value.builder().set_origins(model.node().origins);
  return view(value, shape, rows);
}

/// The private maps and reductions of rows that end in `last`.
std::set<ValueId> row_steps(const Graph& graph, const Uses& uses, ValueId last) {
  std::set<ValueId> steps;
  for (std::set<ValueId, std::greater<>> waiting{last}; !waiting.empty();) {
    const ValueId value = waiting.extract(waiting.begin()).value();
    const Node& node = graph[value];
    const Reduce* reduce = node.as<Reduce>();
    const bool keeps_rows =
        (node.is<Map>() || (reduce != nullptr && reduce->keep_axes && reduce->axes == std::vector{node.rank() - 1})) &&
        node.rank() == graph[last].rank() &&
        std::equal(node.shape.begin(), node.shape.end() - 1, graph[last].shape.begin(), surely_equal);
    const bool is_private = value == last || std::ranges::all_of(uses.readers(value), [&](ValueId reader) {
                              return steps.contains(reader);
                            });
    if (node.is_constant || !keeps_rows || !is_private || uses.is_output(value)) continue;
    steps.insert(value);
    waiting.insert(node.inputs.begin(), node.inputs.end());
  }
  return steps;
}

/// An operand of a step that has these `rows`, rearranged as the view does. One row serves all as it is.
Value rows_like(Value view, Value operand, Extents rows) {
  const Extent columns = operand.rank() == 0 ? Extent(1) : operand.extent(-1);
  rows.back() = columns;
  if (!surely_equal(operand.size(), columns)) return rearranged_like(view, broadcast(operand, rows));
  return operand.rank() > 1 ? reshape(operand, {columns}) : operand;
}

/// A norm reads its rows from anywhere for nothing, and a linear layer's copy engine cannot.
Graph move_views_before_norms(const Graph& graph) {
  const Uses uses(graph);
  std::vector<ValueId> copies;
  return rewrite(graph, [&](Value copy, ValueId original) {
    copies.push_back(copy.id());
    if (!moves_whole_rows(copy) || !uses.is_single(graph[original].inputs[0]) ||
        flatten(copy.node().as<View>()->source, copy.input(0).shape()).strides(copy.rank())) {
      return copy;
    }
    const std::set<ValueId> steps = row_steps(graph, uses, graph[original].inputs[0]);
    if (std::ranges::none_of(steps, [&](ValueId step) { return graph[step].is<Reduce>(); })) return copy;

    std::map<ValueId, Value> moved;
    for (const ValueId step : steps) {
      std::vector<Value> operands;
      for (const ValueId input : graph[step].inputs) {
        if (!moved.contains(input))
          moved.emplace(input, rows_like(copy, {copy.builder(), copies[input]}, graph[step].shape));
        operands.push_back(moved.at(input));
      }
      Operation operation = graph[step].operation;
      if (auto* reduce = std::get_if<Reduce>(&operation)) reduce->axes = {copy.rank() - 1};
      Extents shape = copy.shape();
      shape.back() = graph[step].shape.back();
      copy.builder().set_origins(graph[step].origins);
      moved.emplace(step, copy.builder().add(operation, operands, graph[step].type, shape));
    }
    copies.back() = moved.at(graph[original].inputs[0]).id();
    return Value(copy.builder(), copies.back());
  });
}

Graph move_views_after_layers(const Graph& graph) {
  const Uses uses(graph);
  return rewrite(graph, [&](Value copy, ValueId original) {
    if (const View* outer = copy.node().as<View>()) return view(copy.input(0), copy.shape(), *outer);
    if (!treats_rows_alike(copy) || !moves_whole_rows(copy.input(0))) return copy;
    const ValueId operand = graph[original].inputs[0];
    if (copy.node().is<Map>() && !(graph[operand].is<MatMul>() && uses.is_single(operand))) return copy;
    return rearranged_like(copy.input(0), applied_to(copy, copy.input(0).input(0)));
  });
}

Graph move_views_before_layers(const Graph& graph) {
  const Uses uses(graph);
  return rewrite(graph, [&](Value copy, ValueId original) {
    const auto is_map = [&](ValueId reader) { return graph[reader].is<Map>(); };
    if (!moves_whole_rows(copy) || !std::ranges::any_of(uses.readers(original), is_map)) return copy;
    const Value last = copy.input(0);
    const ValueId source = graph[original].inputs[0];
    if (!treats_rows_alike(last) || !uses.is_single(source)) return copy;
    if (last.node().is<MatMul>()) return applied_to(last, rearranged_like(copy, last.input(0)));

    const Value layer = last.input(0);
    if (!layer.node().is<MatMul>() || !treats_rows_alike(layer) || !uses.is_single(graph[source].inputs[0]))
      return copy;
    return applied_to(last, applied_to(layer, rearranged_like(copy, layer.input(0))));
  });
}

}  // namespace

Graph move_views(const Graph& graph) {
  return move_views_before_layers(move_views_after_layers(move_views_before_norms(graph)));
}

}  // namespace infer
