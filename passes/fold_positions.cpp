// With open sizes, a transformer's positions and masks are computed in every run, by dozens of tiny operations. Most of
// them only count, which the index algebra can do instead, and the masks mostly repeat one row. All of this is exact.

#include <algorithm>

#include "graph/analysis/positions.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

std::optional<Index> index_at(Value value, const Coordinates& position) {
  return as_index(value.builder().graph(), value.id(), position);
}

/// That of a condition which is the same everywhere.
std::optional<bool> truth_of(Value value) {
  if (const View* view = value.node().as<View>(); view != nullptr && view->condition.empty()) value = value.input(0);
  if (is_filled_with(value, 0)) return false;
  return is_filled_with(value, 1) ? std::optional(true) : std::nullopt;
}

/// The operand that a map passes on whatever the data is, or the answer of a comparison of positions.
std::optional<Value> foregone_result(Value value) {
  const Node node = value.node();
  if (node.is(Function::Where)) {
    if (const std::optional<bool> truth = truth_of(value.input(0))) return value.input(*truth ? 1 : 2);
  } else if (node.is(Function::And) && node.type == DataType::Bool) {
    if (truth_of(value.input(0)) == true) return value.input(1);
    if (truth_of(value.input(1)) == true) return value.input(0);
  } else if (const std::optional<Index> margin = margin_of(value.builder().graph(), node, coordinates_of(node.shape))) {
    const Range range = margin->range();
    if (range.low >= 0 || range.high < 0) return value.builder().scalar(DataType::Bool, int64_t{range.low >= 0});
  }
  return std::nullopt;
}

/// Whether an operand is the same all along an axis of a map's result, counted from the last.
bool repeats_along(Value operand, int from_last) {
  const int axis = operand.rank() - 1 - from_last;
  if (axis < 0 || surely_equal(operand.extent(axis), 1)) return true;
  const View* view = operand.node().as<View>();
  const auto follows = [&](const Index& index) { return index.depends_on(axis); };
  return view != nullptr && std::ranges::none_of(view->source, follows) &&
         std::ranges::none_of(view->condition, follows, &Bound::index);
}

/// Computes a map of broadcasts before they are broadcast.
Value before_broadcasts(Value value) {
  Node node = value.node();
  const Extents whole = node.shape;
  std::vector<Value> operands;
  for (const ValueId input : node.inputs) operands.emplace_back(value.builder(), input);
  const auto narrowed = [&](Extents shape) {
    for (int from_last = 0; from_last < std::ssize(shape); ++from_last) {
      if (std::ranges::all_of(operands, [&](Value one) { return repeats_along(one, from_last); }))
        shape[shape.size() - 1 - from_last] = 1;
    }
    return shape;
  };
  node.shape = narrowed(whole);
  if (surely_same_shape(node.shape, whole)) return value;
  for (size_t which = 0; const Value& operand : operands) {
    const Extents shape = narrowed(operand.shape());
    node.inputs[which++] = view(operand, shape, {coordinates_of(shape)}).id();
  }
  node.name.clear();
  return broadcast(value.builder().append(std::move(node)), whole);
}

Value folded_map(Value value) {
  const Extents shape = value.shape();
  if (const std::optional<Value> result = foregone_result(value)) return broadcast(*result, shape);
  const std::optional<Index> index = index_at(value, coordinates_of(shape));
  if (index && index->range().low >= 0) return value.builder().add(Iota{*index}, {}, value.type(), shape);
  return before_broadcasts(value);
}

/// A lookup at positions that surely lie inside is a view.
Value folded_gather(Value value) {
  const Node node = value.node();
  Coordinates source;
  for (size_t next = 1; const std::optional<Index>& given : node.as<Gather>()->source) {
    const std::optional<Index> index = given ? given : index_at(value.input(next++), coordinates_of(node.shape));
    if (!index || !(given || Bound{*index, value.input(0).extent(static_cast<int>(source.size()))}.always_holds()))
      return value;
    source.push_back(*index);
  }
  return view(value.input(0), node.shape, {source});
}

}  // namespace

Graph fold_positions(const Graph& graph) {
  return rewrite(graph, [](Value value, ValueId) {
    if (value.node().is_constant || !surely_less(0, value.size())) return value;
    return value.node().is<Map>() ? folded_map(value) : value.node().is<Gather>() ? folded_gather(value) : value;
  });
}

}  // namespace infer
