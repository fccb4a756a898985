// Equal indices must be applied in order, so in a plain scatter each lane goes through all of a line's updates. Once
// they are sorted, and stably, a lane needs only its own.

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

Value in_order(Value value, Value order, int axis) {
  const Coordinates position = coordinates_of(value.shape());
  std::vector<std::optional<Index>> source(position.begin(), position.end());
  source[axis].reset();
  return gather(value, value.shape(), std::move(source), {order});
}

Value with_sorted_updates(Value value) {
  Scatter parameters = *value.node().as<Scatter>();
  parameters.is_sorted = true;
  const Value updates = value.input(2);
  Extents shape = value.input(1).shape();
  shape.insert(shape.begin(), updates.rank() - shape.size(), 1);
  shape[parameters.axis] = updates.extent(parameters.axis);
  const Value indices = broadcast(value.input(1), shape);
  const Value order = sorted_order(indices, parameters.axis);
  return scatter(value.input(0), in_order(indices, order, parameters.axis), in_order(updates, order, parameters.axis),
                 parameters);
}

}  // namespace

Graph sort_updates(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    return graph[original].is<Scatter>() && target.sorts_updates(graph, original) ? with_sorted_updates(copy) : copy;
  });
}

}  // namespace infer
