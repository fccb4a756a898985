#include "graph/analysis/attention.hpp"

namespace infer {
namespace {

/// Whether `map` is function(x, fold(x along its last axis)).
bool normalizes_rows(const Graph& graph, ValueId map, Function function, Function fold) {
  if (!graph[map].is(function)) return false;
  const Node& total = graph[graph[map].inputs[1]];
  return total.operation == Operation{Reduce{fold, {total.rank() - 1}, true}} &&
         total.inputs[0] == graph[map].inputs[0];
}

/// Appends the maps from `value` back to a MatMul of the same shape, and that MatMul.
bool trace_to_product(const Graph& graph, ValueId value, int most_maps, std::vector<ValueId>& path) {
  path.push_back(value);
  if (graph[value].is<MatMul>()) return true;
  if (graph[value].is<Map>() && most_maps > 0) {
    for (const ValueId input : graph[value].inputs) {
      if (graph[input].shape == graph[value].shape && trace_to_product(graph, input, most_maps - 1, path)) return true;
    }
  }
  path.pop_back();
  return false;
}

}  // namespace

std::optional<Attention> match_attention(const Graph& graph, ValueId product) {
  if (!graph[product].is<MatMul>()) return std::nullopt;
  const ValueId shares = graph[product].inputs[0];
  if (!normalizes_rows(graph, shares, Function::Divide, Function::Add)) return std::nullopt;
  const ValueId powers = graph[shares].inputs[0];
  if (!graph[powers].is(Function::Exp)) return std::nullopt;
  const ValueId shifted = graph[powers].inputs[0];
  if (!normalizes_rows(graph, shifted, Function::Subtract, Function::Maximum)) return std::nullopt;

  constexpr int kMostMaps = 6;
  const ValueId logits = graph[shifted].inputs[0];
  std::vector members{product, shares, graph[shares].inputs[1], powers, shifted, graph[shifted].inputs[1]};
  if (!trace_to_product(graph, logits, kMostMaps, members)) return std::nullopt;
  return Attention{members.back(), logits, product, members};
}

}  // namespace infer
