#include "passes/shortcuts.hpp"

#include "graph/analysis/pointwise.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

bool is_pointwise_layer(const Graph& graph, const Node& node) {
  return node.is<Conv>() && !node.is_constant && node.type == DataType::F32 && has_pointwise_window(graph, node) &&
         graph[node.inputs[1]].is_constant;
}

std::optional<Branch> branch_of(const Graph& graph, const Uses& uses, ValueId term, const Node& sum) {
  Branch found{term};
  if (const Node& node = graph[term]; node.is(Function::Add) && graph[node.inputs[1]].is_constant)
    found = {node.inputs[0], node.inputs[1]};
  const Node& layer = graph[found.product];
  const bool suits = uses.is_single(term) && uses.is_single(found.product) && is_pointwise_layer(graph, layer) &&
                     surely_same_shape(layer.shape, sum.shape);
  return suits ? std::optional(found) : std::nullopt;
}

}  // namespace

std::optional<Branches> branches_of(const Graph& graph, const Uses& uses, ValueId sum) {
  const Node& node = graph[sum];
  if (!node.is(Function::Add) || node.inputs[0] == node.inputs[1]) return std::nullopt;
  const std::optional<Branch> first = branch_of(graph, uses, node.inputs[0], node);
  const std::optional<Branch> second = branch_of(graph, uses, node.inputs[1], node);
  return first && second ? std::optional(Branches{*first, *second}) : std::nullopt;
}

Value pixels_for(Value layer, Value operand) {
  Extents shape = layer.shape();
  shape[1] = operand.extent(1);
  Coordinates source = coordinates_of(shape);
  for (int axis = 2; const int64_t stride : layer.node().as<Conv>()->strides) {
    source[axis] = source[axis] * stride;
    ++axis;
  }
  return view(operand, shape, {.source = source});
}

Value merged_sum(Value sum, const Branches& branches, std::span<const Value> copies,
                 const std::function<Value(Value)>& revise) {
  std::vector<int> origins = sum.node().origins;
  for (const Branch& one : branches) origins = merge_origins(origins, copies[one.product].node().origins);
  for (const size_t term : {0, 1}) origins = merge_origins(origins, sum.input(term).node().origins);
  sum.builder().set_origins(origins);
  std::vector<Value> inputs;
  std::vector<Value> weights;
  std::optional<Value> bias;
  for (const Branch& one : branches) {
    const Value layer = copies[one.product];
    inputs.push_back(pixels_for(layer, layer.input(0)));
    weights.push_back(layer.input(1));
    if (one.bias) bias = bias ? *bias + copies[*one.bias] : copies[*one.bias];
  }
  const Value product = revise(conv(concat(inputs, 1), concat(weights, 1), {}));
  return bias ? product + *bias : product;
}

}  // namespace infer
