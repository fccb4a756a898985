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

/// Whether `map` is where(x != x, 0, x), as PyTorch writes after a softmax whose mask may hide a whole row.
bool zeroes_nans(const Graph& graph, ValueId map) {
  if (!graph[map].is(Function::Where)) return false;
  const Node& differs = graph[graph[map].inputs[0]];
  const Node& zero = graph[graph[map].inputs[1]];
  const ValueId value = graph[map].inputs[2];
  if (!differs.is(Function::Not) || !zero.is_literal() || graph[map].shape != graph[value].shape) return false;
  const Node& equals = graph[differs.inputs[0]];
  return equals.is(Function::Equal) && equals.inputs == std::vector{value, value} &&
         to_double(zero.as<Constant>()->tensor.at(0)) == 0;
}

}  // namespace

std::optional<Attention> match_attention(const Graph& graph, ValueId product) {
  if (!graph[product].is<MatMul>()) return std::nullopt;
  std::vector members{product};
  ValueId shares = graph[product].inputs[0];
  // The shares are multiplied as halves anyway.
  if (graph[shares].is(Function::Cast) && is_float(graph[shares].type)) {
    members.push_back(shares);
    shares = graph[shares].inputs[0];
  }
  const bool zeroes_hidden_rows = zeroes_nans(graph, shares);
  if (zeroes_hidden_rows) {
    const ValueId differs = graph[shares].inputs[0];
    members.insert(members.end(), {shares, differs, graph[differs].inputs[0]});
    shares = graph[shares].inputs[2];
  }
  if (!normalizes_rows(graph, shares, Function::Divide, Function::Add)) return std::nullopt;
  const ValueId powers = graph[shares].inputs[0];
  if (!graph[powers].is(Function::Exp)) return std::nullopt;
  const ValueId shifted = graph[powers].inputs[0];
  if (!normalizes_rows(graph, shifted, Function::Subtract, Function::Maximum)) return std::nullopt;

  constexpr int kMostMaps = 10;
  const ValueId logits = graph[shifted].inputs[0];
  members.insert(members.end(), {shares, graph[shares].inputs[1], powers, shifted, graph[shifted].inputs[1]});
  if (!trace_to_product(graph, logits, kMostMaps, members)) return std::nullopt;
  return Attention{members.back(), logits, product, members, zeroes_hidden_rows};
}

}  // namespace infer
