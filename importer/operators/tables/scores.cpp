#include "importer/operators/tables/scores.hpp"

#include <numbers>

#include "importer/operators/math/reduction.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// The normal distribution's quantile. Winitzki's approximation is what ONNX Runtime and ONNX's evaluator both give.
Value probit(Value probability) {
  constexpr double kShape = 0.147;
  const Value x = probability * 2 - 1;
  const Value logarithm = log((1 - x) * (1 + x));
  const Value middle = logarithm * 0.5 + 2 / (std::numbers::pi * kShape);
  const Value magnitude = sqrt(maximum(sqrt(middle * middle - logarithm / kShape) - middle, 0) * 2);
  return where(less(x, 0), -magnitude, magnitude);
}

/// A softmax in which scores of zero stay zero.
Value softmax_of_nonzero(Value scores) {
  const Value powers =
      where(less_equal(abs(scores), 1e-7), 0, exp(scores - reduce(Function::Maximum, scores, {1}, true)));
  return powers / sum(powers, {1}, true);
}

}  // namespace

Value feature_rows(const OnnxNode& node, bool keeps_doubles) {
  const Value x = node.input(0).rank() == 1 ? insert_axis(node.input(0), 0) : node.input(0, 2);
  if (x.type() == DataType::String) throw ModelError("it needs numbers, not strings");
  return keeps_doubles && x.type() == DataType::F64 ? x : cast(x, DataType::F32);
}

Value transformed(Value scores, std::string_view transform) {
  if (transform == "SOFTMAX") return softmax(scores, {1});
  if (transform == "LOGISTIC") return sigmoid(scores);
  if (transform == "SOFTMAX_ZERO") return softmax_of_nonzero(scores);
  return transform == "PROBIT" ? probit(scores) : scores;
}

Value for_both_classes(Value score, bool is_probability) {
  return concat({is_probability ? 1 - score : -score, score}, 1);
}

Value best_labels(const OnnxNode& node, Value scores) {
  const Tensor labels = node.list("classlabels");
  if (labels.size() != scores.extent(1))
    throw ModelError("it has {} labels for {} classes", labels.size(), int64_t{scores.extent(1)});
  return take(node.builder().constant(labels), 0, extreme_position(Function::Maximum, scores, 1, false, false));
}

Items classified(const OnnxNode& node, Value scores) {
  return {best_labels(node, scores), cast(transformed(scores, node.choice("post_transform")), DataType::F32)};
}

}  // namespace infer
