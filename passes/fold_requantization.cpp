// After a product of bytes come scales, zero points, a bias, perhaps another tensor and an activation, and the result's
// own scale. Multiplied out, with the constants gathered, that is
//
//     quantize(sums * multiplier + offset + other * factor)
//
// in which saturation does the work of a ReLU. Roundings that the model declares stay where they are, and so does its
// integer arithmetic. First, each quantization moves back over the operations that only pick elements.
//
// Multiplying out is safe where nothing large cancels. So a constant leaves its brackets only if it is added to scaled
// integers and stays moderate, of two variable terms only one is taken apart, and a factor that is spread over terms is
// not huge. Anything else, such as (1 - mask) * -1e9, stays whole.

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "passes/magnitudes.hpp"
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

/// Whether `x` is bytes or their sums, scaled and shifted, with perhaps other terms after them.
bool is_scaled_integers(Value x, int depth = 0) {
  using enum Function;
  if (is_byte(x.type()) || x.type() == DataType::I32) return true;
  const Node& node = x.node();
  const bool scales = (node.is(Multiply) || node.is(Divide)) && x.input(1).node().is_constant;
  const bool is_linear = scales || node.is(Cast) || node.is(Add) || node.is(Subtract);
  return is_linear && depth < kMostDepth && is_scaled_integers(x.input(0), depth + 1);
}

/// Whether the largest magnitude lies between 1 / `bound` and `bound`. Constants that are left to the device come from
/// weights, and count as if it did.
bool is_within(Value factor, double bound) {
  const double largest = largest_magnitude(factor).value_or(1);
  return largest >= 1 / bound && largest <= bound;
}

/// A sum of multiples of values, and a constant.
class LinearForm {
 public:
  LinearForm(const SharedValues& shared, Value x, Value factor, int depth = 0) : shared_(shared) {
    add(x, factor, {.depth = depth});
  }

  /// The constant follows the first term, so that each term is one fused multiply-add.
  Value value() const {
    Value sum = offset_ ? terms_.front() + *offset_ : terms_.front();
    for (const Value term : std::span(terms_).subspan(1)) sum = sum + term;
    return with_origins(sum, origins_);
  }

 private:
  /// Scales of sums are often 1e-9, but a product of factors must stay far from a float's limits.
  static constexpr double kWidestFactor = 0x1p60;
  /// The reciprocal of a fine scale. Spread over terms that cancel, it leaves an error of 1/256.
  static constexpr double kLargestSpreadFactor = 0x1p16;

  struct Place {
    int depth;
    bool is_aside = false;  ///< It is within the second of two variable terms, so its own must stay together.
  };

  void add(Value x, Value factor, Place place) {
    if (x.node().is_constant) {
      offset_ = offset_ ? *offset_ + scaled(x, factor) : scaled(x, factor);
    } else if (const std::vector<int> origins = x.node().origins;
               place.depth++ < kMostDepth && !shared_.contains(x) && x.node().is<Map>() && open(x, factor, place)) {
      origins_ = merge_origins(origins_, origins);
    } else {
      terms_.push_back(scaled(x, factor));
    }
  }

  /// Adds the parts of a map, if it has any.
  bool open(Value x, Value factor, Place place) {
    const Function function = x.node().as<Map>()->function;
    if (function == Function::Add || function == Function::Subtract) return open_sum(x, factor, place);
    if (arity_of(function) != 2 || !x.input(1).node().is_constant) return false;
    const Value left = x.input(0);
    const Value right = x.input(1);
    if (function == Function::Multiply || (function == Function::Divide && is_float(x.type()))) {
      const Value product = function == Function::Multiply ? scaled(right, factor) : factor / right;
      if (!is_within(product, kWidestFactor)) return false;
      add(left, product, place);
      return true;
    }
    const bool bounds = function == Function::Maximum || function == Function::Minimum;
    if (!bounds || !is_float(x.type()) || !(number_of(factor) > 0) || number_of(factor) == 1) return false;
    terms_.push_back(map(function, {LinearForm(shared_, left, factor, place.depth).value(), right * factor}));
    return true;
  }

  bool open_sum(Value x, Value factor, Place place) {
    const Value left = x.input(0);
    const Value right = x.input(1);
    if (is_float(x.type()) && !can_open_sum(left, right, factor, place)) return false;
    const bool has_constant = left.node().is_constant || right.node().is_constant;
    const Place aside{place.depth, place.is_aside || !has_constant};
    const bool leads_with_left = is_scaled_integers(left) || !is_scaled_integers(right);
    add(left, factor, leads_with_left ? place : aside);
    add(right, x.node().is(Function::Add) ? factor : -factor, leads_with_left ? aside : place);
    return true;
  }

  static bool can_open_sum(Value left, Value right, Value factor, Place place) {
    if (largest_magnitude(factor) > kLargestSpreadFactor) return false;
    if (left.node().is_constant) std::swap(left, right);
    if (!right.node().is_constant) return !place.is_aside;
    const Value term = scaled(right, factor);
    return is_scaled_integers(left) && (!term.node().is<Constant>() || is_moderate_term(term));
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
