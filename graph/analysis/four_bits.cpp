#include "graph/analysis/four_bits.hpp"

namespace infer {
namespace {

Place operand_of(const Graph& graph, const Place& map, size_t which) {
  const ValueId operand = graph[map.value].inputs[which];
  return source_of(graph, {operand, broadcast_position(map.position, graph[operand].shape)});
}

}  // namespace

Place source_of(const Graph& graph, Place place) {
  while (true) {
    const Node& node = graph[place.value];
    if (const View* view = node.as<View>(); view != nullptr && view->condition.empty()) {
      place.position = substitute(view->source, place.position);
    } else if (!node.is(Function::Cast) || !is_float(node.type)) {
      return place;
    }
    place.value = node.inputs[0];
  }
}

bool has_four_bits(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (node.type == DataType::I4 || node.type == DataType::U4) return true;
  if (!node.is(Function::And)) return false;
  const Node& mask = graph[node.inputs[1]];
  return mask.is_literal() && to_integer(mask.as<Constant>()->tensor.at(0)) == 15;
}

std::optional<FourBitMatrix> four_bit_matrix(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (!node.is_constant || node.rank() != 2 || !is_float(node.type) || node.type == DataType::F64) return std::nullopt;
  FourBitMatrix matrix{.codes = source_of(graph, {value, coordinates_of(node.shape)})};
  const auto is_step = [&](Function function) {
    return graph[matrix.codes.value].is(function) && is_float(graph[matrix.codes.value].type);
  };
  for (; is_step(Function::Multiply); matrix.codes = operand_of(graph, matrix.codes, 0)) {
    matrix.scales.push_back(operand_of(graph, matrix.codes, 1));
  }
  if (is_step(Function::Subtract)) {
    matrix.zero_point = operand_of(graph, matrix.codes, 1);
    matrix.codes = operand_of(graph, matrix.codes, 0);
  }
  return has_four_bits(graph, matrix.codes.value) ? std::optional(matrix) : std::nullopt;
}

std::optional<PackedWeights> packed_weights(const Graph& graph, ValueId product) {
  if (!graph[product].is<MatMul>()) return std::nullopt;
  const Node& weights = graph[graph[product].inputs[1]];
  if (weights.is_stored || !weights.is(Function::Multiply) || !graph[weights.inputs[0]].is(Function::Subtract)) {
    return std::nullopt;
  }
  const std::optional<FourBitMatrix> matrix = four_bit_matrix(graph, graph[product].inputs[1]);
  if (!matrix || graph[matrix->codes.value].type != DataType::U32) return std::nullopt;
  const Node& shifted = graph[graph[matrix->codes.value].inputs[0]];
  return PackedWeights{shifted.inputs[0], graph[weights.inputs[0]].inputs[1], weights.inputs[1]};
}

}  // namespace infer
