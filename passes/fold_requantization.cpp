// After a product of bytes come scales, zero points, a bias, perhaps another tensor and an activation, and the result's
// own scale. Multiplied out, with the constants gathered, that is
//
//     quantize(sums * multiplier + offset + other * factor)
//
// in which saturation does the work of a ReLU. Roundings that the model declares stay where they are, and so does its
// integer arithmetic. First, each quantization moves back over the operations that only pick elements.

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// How far either step looks back, which keeps the pass linear.
constexpr int kMostDepth = 8;

/// The values of a new graph that stand for ones with several readers. Those stay whole.
class SharedValues {
 public:
  explicit SharedValues(const Graph& graph) : uses_(graph) {}

  Value note(Value replacement, ValueId original) {
    if (!uses_.is_single(original)) shared_.insert(replacement.id());
    return replacement;
  }
  bool contains(Value value) const { return shared_.contains(value.id()); }

 private:
  Uses uses_;
  std::set<ValueId> shared_;
};

/// Quantizes by one positive scale and one zero point, which keeps the order of values.
struct EarlyQuantizer {
  const SharedValues& shared;
  Value scale;
  Value zero_point;
  DataType type;

  Value operator()(Value x, int depth = 0) const {
    if (depth == kMostDepth || !can_pass(x)) return quantize(x, scale, zero_point, type);
    Node node = x.node();
    if (View* moves = std::get_if<View>(&node.operation)) {
      moves->fill = round_to(type, *number_of((*this)(x.builder().scalar(x.type(), moves->fill))));
    }
    std::vector<Value> operands;
    for (const ValueId input : node.inputs) operands.push_back((*this)({x.builder(), input}, depth + 1));
    return with_origins(x.builder().add(node.operation, operands, type, node.shape), node.origins);
  }

  bool can_pass(Value x) const {
    const Node& node = x.node();
    if (shared.contains(x) || node.is_constant) return false;
    if (node.is<Concat>()) return true;
    const bool picks = node.is<View>() || (node.is<Reduce>() && node.as<Reduce>()->function == Function::Maximum);
    return picks && !shared.contains(x.input(0));
  }
};

Graph quantize_early(const Graph& graph) {
  SharedValues shared(graph);
  return rewrite(graph, [&](Value value, ValueId original) {
    if (value.node().is(Function::Quantize)) {
      const auto [x, zero_point] = unrounded(value);
      const bool is_uniform = x.node().is(Function::Divide) && x.input(1).rank() == 0 && number_of(x.input(1)) > 0 &&
                              zero_point.rank() == 0 && number_of(zero_point);
      if (is_uniform) {
        const EarlyQuantizer quantizer{shared, x.input(1), zero_point, value.type()};
        if (quantizer.can_pass(x.input(0))) value = quantizer(x.input(0));
      }
    }
    return shared.note(value, original);
  });
}

/// A sum of multiples of values, and a constant.
class LinearForm {
 public:
  LinearForm(const SharedValues& shared, Value x, Value factor, int depth = 0) : shared_(shared) {
    add(x, factor, depth);
  }

  /// The constant follows the first term, so that each term is one fused multiply-add.
  Value value() const {
    Value sum = offset_ ? terms_.front() + *offset_ : terms_.front();
    for (const Value term : std::span(terms_).subspan(1)) sum = sum + term;
    return with_origins(sum, origins_);
  }

 private:
  void add(Value x, Value factor, int depth) {
    if (x.node().is_constant) {
      offset_ = offset_ ? *offset_ + scaled(x, factor) : scaled(x, factor);
    } else if (const std::vector<int> origins = x.node().origins;
               depth < kMostDepth && !shared_.contains(x) && x.node().is<Map>() && open(x, factor, depth + 1)) {
      origins_ = merge_origins(origins_, origins);
    } else {
      terms_.push_back(scaled(x, factor));
    }
  }

  /// Adds the parts of a map, if it has any.
  bool open(Value x, Value factor, int depth) {
    const Function function = x.node().as<Map>()->function;
    if (arity_of(function) != 2) return false;
    const Value left = x.input(0);
    const Value right = x.input(1);
    const bool is_by_constant = right.node().is_constant;
    if (function == Function::Add || function == Function::Subtract) {
      add(left, factor, depth);
      add(right, function == Function::Add ? factor : -factor, depth);
    } else if (function == Function::Multiply && is_by_constant) {
      add(left, scaled(right, factor), depth);
    } else if (function == Function::Divide && is_by_constant && is_float(x.type())) {
      add(left, factor / right, depth);
    } else if ((function == Function::Maximum || function == Function::Minimum) && is_by_constant &&
               number_of(factor) > 0 && number_of(factor) != 1) {
      terms_.push_back(map(function, {LinearForm(shared_, left, factor, depth).value(), right * factor}));
    } else {
      return false;
    }
    return true;
  }

  const SharedValues& shared_;
  std::vector<Value> terms_;
  std::optional<Value> offset_;
  std::vector<int> origins_;
};

/// Drops the bounds that saturation makes needless.
Value without_bounds(Value quantized) {
  auto [x, zero_point] = unrounded(quantized);
  const DataType type = quantized.type();
  const auto is_needless = [&, zero = number_of(zero_point)](Value bounded) {
    const bool is_lower = bounded.node().is(Function::Maximum);
    if (!zero || (!is_lower && !bounded.node().is(Function::Minimum)) || bounded.input(1).rank() != 0) return false;
    const double bound = std::nearbyint(number_of(bounded.input(1)).value_or(NAN)) + *zero;
    return is_lower ? bound <= to_double(lowest(type)) : bound >= to_double(highest(type));
  };
  if (!is_needless(x)) return quantized;
  std::vector<int> origins;
  for (; is_needless(x); x = x.input(0)) origins = merge_origins(origins, x.node().origins);
  return with_origins(to_quantized(x, zero_point, type), origins);
}

Graph gather_constants(const Graph& graph) {
  SharedValues shared(graph);
  std::vector<bool> follows_sums(graph.size());
  return rewrite(graph, [&](Value value, ValueId original) {
    const Node& node = graph[original];
    const bool is_epilogue = node.is<Map>() && !node.is_constant &&
                             std::ranges::any_of(node.inputs, [&](ValueId input) { return follows_sums[input]; });
    follows_sums[original] = is_epilogue || (node.is_product() && is_byte(graph[node.inputs[0]].type));
    if (is_epilogue && node.is(Function::Quantize)) {
      value = without_bounds(value);
    } else if (is_epilogue && (node.type == DataType::F32 || node.type == DataType::I32)) {
      value = LinearForm(shared, value, value.builder().scalar(node.type, 1)).value();
    }
    return shared.note(value, original);
  });
}

}  // namespace

Graph fold_requantization(const Graph& graph) { return gather_constants(quantize_early(graph)); }

}  // namespace infer
