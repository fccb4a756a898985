#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

Value likelihood_loss(const OnnxNode& node, Value log_probabilities) {
  const Value given = cast(node.input(1, log_probabilities.rank() - 1), DataType::I64);
  const Value is_ignored = node.has("ignore_index") ? equal(given, node.integer("ignore_index")) : less(given, given);
  const Value classes = where(is_ignored, 0, given);
  const Value picked = pick(take_along(log_probabilities, 1, insert_axis(classes, 1)), 1, 0);
  const Value class_weights = node.has_input(2) ? take(node.input(2, 1), 0, classes) : Operand(1).like(picked);
  const Value losses = where(is_ignored, 0, -picked * class_weights);

  const std::string_view reduction = node.choice("reduction");
  if (reduction == "none") return losses;
  const std::vector<int> axes = axis_range(0, losses.rank());
  const Value total = sum(losses, axes, false);
  return reduction == "sum" ? total : total / sum(where(is_ignored, 0, class_weights), axes, false);
}

Items cross_entropy_loss(const OnnxNode& node) {
  const Value log_probabilities = log_softmax(node.input(0), 1);
  return {likelihood_loss(node, log_probabilities), log_probabilities};
}

}  // namespace

OperatorTable loss_operators() {
  using enum Arithmetic;
  return {
      {"NegativeLogLikelihoodLoss",
       [](const OnnxNode& node) { return likelihood_loss(node, node.input(0)); },
       {3, "ignore_index reduction=mean|sum|none"},
       Widened},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss, {3, "ignore_index reduction=mean|sum|none"}, Widened},
  };
}

}  // namespace infer
