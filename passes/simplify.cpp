#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "graph/analysis/attention.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Keeps a concatenation within the number of operands that one kernel can take.
constexpr size_t kMostParts = 16;

bool is_broadcast(Value value) {
  const View* repeats = value.node().as<View>();
  if (repeats == nullptr || !repeats->condition.empty() || value.rank() != value.input(0).rank()) return false;
  const Coordinates position = coordinates_of(value.shape());
  for (int axis = 0; const Extent extent : value.input(0).shape()) {
    const bool is_kept = surely_equal(extent, value.extent(axis)) && repeats->source[axis] == position[axis];
    if (!is_kept && !surely_equal(extent, 1)) return false;
    ++axis;
  }
  return true;
}

bool is_statistic(Value value) {
  while (value.node().is<Map>()) value = value.input(0);
  return value.node().is<Reduce>();
}

/// PyTorch expands a norm's statistic before it divides by it, and that view would part the norm in two.
Value without_broadcast(Value map) {
  const size_t last = map.node().inputs.size() - 1;
  const bool is_redundant = last > 0 && is_broadcast(map.input(last)) && is_statistic(map.input(last).input(0)) &&
                            surely_same_shape(map.input(0).shape(), map.shape());
  return is_redundant ? with_input(map, last, map.input(last).input(0)) : map;
}

Value simplify_map(Value value) {
  const Value first = value.input(0);
  // Later passes look for a constant term or factor on the right.
  const bool commutes = value.node().is(Function::Add) || value.node().is(Function::Multiply);
  if (commutes && first.node().is_constant && !value.node().is_constant) {
    return simplify_map(map(value.node().as<Map>()->function, {value.input(1), first}));
  }
  if (first.shape() != value.shape() || first.type() != value.type()) return value;
  const std::optional<double> number = number_of(value.input(value.node().inputs.size() - 1));
  switch (value.node().as<Map>()->function) {
    case Function::Cast: return first;
    // Subtracting -0 turns -0 into 0.
    case Function::Subtract: return number == 0 && !std::signbit(*number) ? first : value;
    case Function::Multiply:
    case Function::Divide: return number == 1 ? first : value;
    case Function::Power: return number == 2 ? first * first : value;
    default: return value;
  }
}

Value split_concat(Value value) {
  const int axis = value.node().as<Concat>()->axis;
  std::vector<Value> parts;
  for (const ValueId input : value.node().inputs) parts.emplace_back(value.builder(), input);
  if (parts.size() <= kMostParts) return value;
  while (parts.size() > 1) {
    std::vector<Value> joined;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto last = std::ranges::next(first, kMostParts, parts.end());
      joined.push_back(concat({first, last}, axis));
      first = last;
    }
    parts = std::move(joined);
  }
  return parts[0];
}

/// `rest * factor`, where the factor is a literal.
struct Scaled {
  Value rest;
  Value factor;
};

/// Only moderate factors count: a tiny one may be there to keep a product from overflowing.
std::optional<Scaled> as_scaled(Value value) {
  if (const View* shown = value.node().as<View>(); shown != nullptr && shown->condition.empty()) {
    const View again = *shown;
    std::optional<Scaled> inner = as_scaled(value.input(0));
    if (inner) inner->rest = view(inner->rest, value.shape(), again);
    return inner;
  }
  if (!value.node().is(Function::Multiply) || !value.input(1).node().is_literal() ||
      value.input(0).shape() != value.shape() || value.type() != DataType::F32 || !is_moderate_factor(value.input(1))) {
    return std::nullopt;
  }
  return Scaled{value.input(0), reshape(value.input(1), {})};
}

/// Attention is often exported with its scale on the queries and the keys, where it would cost a kernel each.
Value scale_after_product(Value product) {
  std::array operands{product.input(0), product.input(1)};
  if (operands[1].node().is_constant) return product;
  std::vector<Value> factors;
  for (Value& operand : operands) {
    if (const std::optional<Scaled> scaled = as_scaled(operand)) {
      factors.push_back(scaled->factor);
      operand = scaled->rest;
    }
  }
  if (factors.empty()) return product;
  return matmul(operands[0], operands[1]) * (factors.size() == 1 ? factors[0] : factors[0] * factors[1]);
}

/// Attention between the pixels of an image is often written transposed, with its values on the left.
std::optional<Value> with_shares_first(Value product) {
  const Value right = product.input(1);
  if (!is_float(product.type()) || right.node().is_constant || !right.node().is<View>()) return std::nullopt;
  const Value mixed = matmul(transposed(right), transposed(product.input(0)));
  return match_attention(mixed.builder().graph(), mixed.id()) ? std::optional(transposed(mixed)) : std::nullopt;
}

/// As of a rotation's frequencies and positions.
bool is_outer_product(Value product) {
  const Extent depth = product.input(0).extent(-1);
  return product.type() == DataType::F32 && product.input(0).type() == DataType::F32 && !depth.is_open() &&
         depth == 1 && !product.input(1).node().is_constant;
}

Value simplify_node(Value value) {
  if (value.node().is<MatMul>()) {
    if (is_outer_product(value)) return value.input(0) * value.input(1);
    const std::optional<Value> turned = with_shares_first(value);
    return turned ? *turned : scale_after_product(value);
  }
  if (value.node().is<Map>()) return simplify_map(without_broadcast(value));
  if (value.node().is<Concat>()) return split_concat(value);
  if (const View* inner = value.node().as<View>()) return view(value.input(0), value.shape(), *inner);
  return value;
}

/// Finds an earlier node that computes the same as a new one.
class EqualNodes {
 public:
  Value find_or_add(Value value) {
    const Node& node = value.node();
    // Each layer of a transformer has its own copies of positions and masks. Weights are not worth comparing.
    constexpr int64_t kMostCompared = 1 << 17;
    const Constant* constant = node.as<Constant>();
    const bool is_table = constant != nullptr && (node.type == DataType::I64 || node.type == DataType::Bool) &&
                          constant->tensor.size() <= kMostCompared;
    if (node.is<Input>() || (constant != nullptr && !node.is_literal() && !is_table)) return value;
    const int64_t first = constant != nullptr && constant->tensor.size() > 0 ? to_integer(constant->tensor.at(0)) : 0;
    std::vector<Value>& similar = seen_[{node.inputs, node.shape, first}];
    const auto match = std::ranges::find_if(
        similar, [&](Value other) { return other.type() == node.type && other.node().operation == node.operation; });
    return match != similar.end() ? *match : similar.emplace_back(value);
  }

 private:
  std::map<std::tuple<std::vector<ValueId>, Extents, int64_t>, std::vector<Value>> seen_;
};

}  // namespace

Graph simplify(const Graph& graph) {
  EqualNodes equal_nodes;
  return rewrite(graph, [&](Value copy, ValueId) { return equal_nodes.find_or_add(simplify_node(copy)); });
}

}  // namespace infer
