#include "graph/analysis/positions.hpp"

#include <numeric>
#include <utility>
#include <vector>

namespace infer {
namespace {

/// No sum or product of two such numbers leaves an i64, and none of them an i32.
constexpr int64_t kFarthestPosition = 1 << 30;

std::optional<int64_t> fixed_place(const Index& place, int64_t extent) {
  const bool is_fixed = place.is_constant() && !place.is_open() && Bound{place, extent}.always_holds();
  return is_fixed ? std::optional<int64_t>(place.constant_part()) : std::nullopt;
}

/// Ranges of positions that have been folded: each axis that the position runs along adds a step of its own.
std::optional<Index> as_ramps(const Tensor& tensor, const Coordinates& position) {
  int64_t first = 0;
  int64_t stride = 1;
  std::vector<std::pair<size_t, int64_t>> strides;
  for (size_t axis = position.size(); axis-- > 0; stride *= tensor.shape()[axis]) {
    if (const std::optional<int64_t> place = fixed_place(position[axis], tensor.shape()[axis])) {
      first += *place * stride;
    } else if (tensor.shape()[axis] > 1) {
      strides.emplace_back(axis, stride);
    }
  }
  const auto number_at = [&](int64_t offset) { return to_integer(tensor.at(first + offset)); };
  const auto is_near = [](int64_t number) { return number >= -kFarthestPosition && number <= kFarthestPosition; };
  if (tensor.size() == 0 || !is_near(number_at(0))) return std::nullopt;

  Index index = number_at(0);
  Shape counts;
  Shape steps;
  for (const auto& [axis, distance] : strides) {
    if (!is_near(number_at(distance))) return std::nullopt;
    counts.push_back(tensor.shape()[axis]);
    index = index + position[axis] * steps.emplace_back(number_at(distance) - number_at(0));
  }
  for (Shape place(counts.size()); next_position(place, counts);) {
    int64_t offset = 0;
    for (size_t which = 0; which < place.size(); ++which) offset += place[which] * strides[which].second;
    if (number_at(offset) != std::inner_product(place.begin(), place.end(), steps.begin(), number_at(0)))
      return std::nullopt;
  }
  return index;
}

/// The operand of a Concat that holds a position, which becomes one in that operand.
std::optional<int> part_at(const Graph& graph, const Node& concat, Coordinates& position) {
  const int axis = concat.as<Concat>()->axis;
  for (int which = 0; const ValueId part : concat.inputs) {
    const Extent extent = graph[part].shape[axis];
    if (Bound{position[axis], extent}.always_holds()) return which;
    position[axis] = position[axis] - extent;
    ++which;
  }
  return std::nullopt;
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
    index = as_ramps(constant->tensor, position);
  } else if (const View* view = node.as<View>(); view != nullptr && view->condition.empty()) {
    index = operand(0, substitute(view->source, position));
  } else if (node.is<Concat>()) {
    if (const std::optional<int> part = part_at(graph, node, position)) index = operand(*part, position);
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
