#include "graph/analysis/positions.hpp"

#include <algorithm>
#include <vector>

namespace infer {
namespace {

/// No sum or product of two such numbers leaves an i64, and none of them an i32.
constexpr int64_t kFarthestPosition = 1 << 30;

/// A range of positions that has been folded.
std::optional<Index> as_ramp(const Tensor& tensor, const Index& offset) {
  const std::vector<int64_t> numbers = tensor.integers();
  const auto skips = [](int64_t one, int64_t next) { return next != one + 1; };
  if (numbers.empty() || numbers[0] < -kFarthestPosition || numbers[0] > kFarthestPosition ||
      std::ranges::adjacent_find(numbers, skips) != numbers.end()) {
    return std::nullopt;
  }
  return offset + numbers[0];
}

std::optional<Index> combined(const Node& node, const Index& left, const Index& right) {
  if (node.is(Function::Add)) return left + right;
  if (node.is(Function::Subtract)) return left - right;
  if (right.is_constant()) return left * right.constant_part();
  return left.is_constant() ? std::optional(right * left.constant_part()) : std::nullopt;
}

std::optional<Index> as_index_within(const Graph& graph, ValueId value, Coordinates position, int depth) {
  const Node& node = graph[value];
  if ((node.type != DataType::I64 && node.type != DataType::I32) || depth == 0) return std::nullopt;
  position = broadcast_position(position, node.shape);
  const auto operand = [&](int which, const Coordinates& at) {
    return as_index_within(graph, node.inputs[which], at, depth - 1);
  };

  std::optional<Index> index;
  if (const Iota* iota = node.as<Iota>()) {
    index = iota->index.substitute(position);
  } else if (const Constant* constant = node.as<Constant>()) {
    index = as_ramp(constant->tensor, flatten(position, node.shape));
  } else if (const View* view = node.as<View>(); view != nullptr && view->condition.empty()) {
    index = operand(0, substitute(view->source, position));
  } else if (node.is(Function::Cast)) {
    index = operand(0, position);
  } else if (node.is(Function::Add) || node.is(Function::Subtract) || node.is(Function::Multiply)) {
    const std::optional<Index> left = operand(0, position);
    const std::optional<Index> right = left ? operand(1, position) : std::nullopt;
    if (right) index = combined(node, *left, *right);
  }
  return index && index->range().low >= -kFarthestPosition && index->range().high <= kFarthestPosition ? index
                                                                                                       : std::nullopt;
}

}  // namespace

std::optional<Index> as_index(const Graph& graph, ValueId value, const Coordinates& position) {
  // A graph may reach one value by very many paths.
  constexpr int kMostDepth = 8;
  return as_index_within(graph, value, position, kMostDepth);
}

std::optional<Index> margin_of(const Graph& graph, const Node& node, const Coordinates& position) {
  if (!node.is(Function::Less) && !node.is(Function::LessEqual)) return std::nullopt;
  const std::optional<Index> left = as_index(graph, node.inputs[0], position);
  const std::optional<Index> right = left ? as_index(graph, node.inputs[1], position) : std::nullopt;
  if (!right) return std::nullopt;
  return *right - *left - (node.is(Function::Less) ? 1 : 0);
}

}  // namespace infer
