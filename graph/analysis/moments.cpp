#include "graph/analysis/moments.hpp"

namespace infer {

bool sums_along_rows(const Node& node) {
  return node.type == DataType::F32 && node.operation == Operation(Reduce{Function::Add, {node.rank() - 1}, true});
}

std::optional<ValueId> sum_that_centres(const Graph& graph, ValueId centred) {
  const Node& node = graph[centred];
  if (!node.is(Function::Subtract) || !graph[node.inputs[1]].is(Function::Divide)) return std::nullopt;
  const Node& mean = graph[node.inputs[1]];
  const Node& sum = graph[mean.inputs[0]];
  const Reduce* reduce = sum.as<Reduce>();
  const bool is_own_sum = reduce != nullptr && reduce->function == Function::Add && reduce->keep_axes &&
                          sum.inputs[0] == node.inputs[0] && surely_same_shape(graph[mean.inputs[1]].shape, {});
  return is_own_sum ? std::optional(mean.inputs[0]) : std::nullopt;
}

std::optional<ValueId> sum_before_squares(const Graph& graph, ValueId squares) {
  const Node& node = graph[squares];
  const Reduce* reduce = node.as<Reduce>();
  if (reduce == nullptr || reduce->function != Function::Add || !reduce->keep_axes) return std::nullopt;
  const Node& square = graph[node.inputs[0]];
  if (!square.is(Function::Multiply) || square.inputs[0] != square.inputs[1]) return std::nullopt;
  const std::optional<ValueId> sum = sum_that_centres(graph, square.inputs[0]);
  return sum && graph[*sum].operation == node.operation ? sum : std::nullopt;
}

bool is_centred_row(const Graph& graph, ValueId centred) {
  const std::optional<ValueId> sum = sum_that_centres(graph, centred);
  if (!sum || !sums_along_rows(graph[*sum])) return false;
  const Node& count = graph[graph[graph[centred].inputs[1]].inputs[1]];
  const Extent length = graph[centred].shape.back();
  return count.is_literal() && !length.is_open() &&
         to_double(count.as<Constant>()->tensor.at(0)) == static_cast<double>(length.typical());
}

ValueId before_widening(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  const bool widens =
      node.is(Function::Cast) && node.type == DataType::F32 && graph[node.inputs[0]].type == DataType::F16;
  return widens ? node.inputs[0] : value;
}

std::optional<RowMoment> row_moment(const Graph& graph, ValueId value) {
  if (!sums_along_rows(graph[value])) return std::nullopt;
  const Node& terms = graph[graph[value].inputs[0]];
  if (!terms.is(Function::Multiply) || terms.inputs[0] != terms.inputs[1]) {
    return RowMoment{RowMoment::Kind::Sum, before_widening(graph, graph[value].inputs[0])};
  }
  const ValueId base = terms.inputs[0];
  if (!is_centred_row(graph, base)) return RowMoment{RowMoment::Kind::Squares, before_widening(graph, base)};
  return RowMoment{RowMoment::Kind::CentredSquares, before_widening(graph, graph[base].inputs[0])};
}

}  // namespace infer
