#include "passes/rewrite.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace infer {

Graph rewrite(const Graph& graph, const Rule& rule) {
  std::vector<ValueId> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  return rewrite(graph, order, rule);
}

Graph rewrite(const Graph& graph, std::span<const ValueId> order, const Rule& rule) {
  Builder builder(Graph{.inputs = graph.inputs, .outputs = graph.outputs, .origins = graph.origins});
  std::vector<ValueId> replacements(graph.size());
  for (const ValueId original : order) {
    Node node = graph[original];
    for (ValueId& input : node.inputs) input = replacements[input];
    builder.set_origins(node.origins);
    const ValueId replacement = rule(builder.append(std::move(node)), original).id();
    if (std::string& name = builder.graph()[replacement].name; name.empty()) name = graph[original].name;
    replacements[original] = replacement;
  }
  for (auto* ports : {&builder.graph().inputs, &builder.graph().outputs}) {
    for (Port& port : *ports) port.value = replacements[port.value];
  }
  return std::move(builder).finish();
}

Value with_input(Value value, size_t which, Value input) {
  Node node = value.node();
  node.inputs[which] = input.id();
  return value.builder().append(std::move(node));
}

Value with_origins(Value value, const std::vector<int>& origins) {
  std::vector<int>& own = value.builder().graph()[value.id()].origins;
  own = merge_origins(own, origins);
  return value;
}

Value reordered(Value value, Storage storage) {
  const Precision precision = storage.type == DataType::F16 ? Precision::F16 : value.node().precision;
  return value.builder().append({.operation = Reorder{},
                                 .inputs = {value.id()},
                                 .type = value.type(),
                                 .shape = value.shape(),
                                 .precision = precision,
                                 .storage = std::move(storage),
                                 .is_stored = true});
}

Value Reorders::find_or_add(Value value, const Storage& storage) {
  std::vector<Value>& copies = copies_[value.id()];
  const auto match = std::ranges::find_if(copies, [&](Value copy) { return copy.node().storage == storage; });
  return match != copies.end() ? *match : copies.emplace_back(reordered(value, storage));
}

}  // namespace infer
