#include "passes/padded_runs.hpp"

#include <algorithm>
#include <utility>

#include "graph/builder/views.hpp"

namespace infer {

Value with_zeros(Value value, int axis, Run run) {
  Extents shape = value.shape();
  shape[axis] = run.widened(shape[axis]);
  Coordinates source = coordinates_of(shape);
  const Index place = source[axis] % run.padded;
  source[axis] = source[axis] / run.padded * run.length + place;
  return view(value, shape, {source, {{place, run.length}}, 0.0});
}

Value resized(Value value, const std::vector<Value>& inputs, Extent columns) {
  Node node = value.node();
  std::ranges::transform(inputs, node.inputs.begin(), &Value::id);
  node.shape.back() = columns;
  node.name.clear();
  return value.builder().append(std::move(node));
}

}  // namespace infer
