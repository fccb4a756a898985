#include "passes/magnitudes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

constexpr double kLargestModerate = 0x1p10;
/// Stands for infinity too, so that estimates can still be divided.
constexpr double kLargestEstimate = 1e38;
/// Of a quantized tensor, in steps.
constexpr double kTypicalByte = 32;

double capped(double number) { return std::fmin(std::fabs(number), kLargestEstimate); }

/// From a sample, so that weights need not be read.
double root_mean_square(const Tensor& tensor) {
  constexpr int64_t kMostSamples = 509;
  const int64_t samples = std::min(tensor.size(), kMostSamples);
  double squares = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    squares += std::pow(capped(to_double(tensor.at(sample * tensor.size() / samples))), 2);
  }
  return samples == 0 ? 0 : std::sqrt(squares / static_cast<double>(samples));
}

class Estimator {
 public:
  explicit Estimator(const Graph& graph) : graph_(graph) {}

  std::vector<double> run() && {
    for (ValueId value = 0; value < graph_.size(); ++value) estimates_.push_back(capped(estimate(value)));
    return std::move(estimates_);
  }

 private:
  double operand(const Node& node, size_t which) const { return estimates_[node.inputs[which]]; }

  double estimate(ValueId value) const {
    const Node& node = graph_[value];
    if (const auto* constant = node.as<Constant>()) return root_mean_square(constant->tensor);
    if (is_byte(node.type) && !node.is_constant) return kTypicalByte;
    if (node.is<Map>()) return of_map(node);
    if (node.is<Reduce>()) return of_reduction(node);
    if (node.is_product()) return of_product(value);
    if (node.inputs.empty() || node.is<Sort>() || node.is<Recurrence>()) return 1;
    double largest = operand(node, 0);
    if (const View* view = node.as<View>()) largest = std::fmax(largest, std::fabs(to_double(view->fill)));
    if (node.is<Scatter>()) largest = std::max(largest, operand(node, 2));
    for (size_t part = 1; node.is<Concat>() && part < node.inputs.size(); ++part) {
      largest = std::max(largest, operand(node, part));
    }
    return largest;
  }

  double of_map(const Node& node) const {
    using enum Function;
    const double first = operand(node, 0);
    const double last = operand(node, node.inputs.size() - 1);
    const Node& parameter = graph_[node.inputs.back()];
    switch (node.as<Map>()->function) {
      case Cast:
      case Negate:
      case Abs:
      case Floor:
      case Round: return first;
      case Quantize: return kTypicalByte;
      case Sqrt: return std::sqrt(first);
      case Add:
      case Subtract: return std::max(first, last);
      case Multiply: return first * last;
      case Divide: return first == 0 ? 0 : first / last;
      case Power:
        return parameter.is_literal() ? std::pow(first, to_double(parameter.as<Constant>()->tensor.at(0))) : 1;
      // A constant is a bound, which is often the type's own.
      case Minimum:
      case Maximum: return parameter.is_constant ? first : std::max(first, last);
      case Where: return std::max(operand(node, 1), last);
      default: return 1;
    }
  }

  double of_reduction(const Node& node) const {
    const Node& source = graph_[node.inputs[0]];
    const Reduce& reduce = *node.as<Reduce>();
    if (reduce.function == Function::Add) {
      return operand(node, 0) * static_cast<double>(element_count(reduced_extents(reduce, source.shape)).typical());
    }
    // Max pooling's padding is never picked.
    return source.is<View>() ? operand(source, 0) : operand(node, 0);
  }

  double of_product(ValueId product) const {
    const Node& node = graph_[product];
    if (is_float(node.type)) {
      // A convolutional network has its norms folded away, so errors of the estimate would grow layer by layer.
      if (node.is<Conv>()) return 1;
      if (!graph_[node.inputs[0]].is_constant && !graph_[node.inputs[1]].is_constant) {
        return std::max(operand(node, 0), operand(node, 1));
      }
    }
    const int64_t depth = Contraction(graph_, product).depth().typical();
    return operand(node, 0) * operand(node, 1) * std::sqrt(static_cast<double>(depth));
  }

  const Graph& graph_;
  std::vector<double> estimates_;
};

}  // namespace

std::optional<double> largest_magnitude(Value value) {
  const auto* constant = value.node().as<Constant>();
  if (constant == nullptr) return std::nullopt;
  double largest = 0;
  for (const double element : constant->tensor.doubles()) {
    largest = std::isnan(element) ? std::numeric_limits<double>::infinity() : std::max(largest, std::fabs(element));
  }
  return largest;
}

bool is_moderate_magnitude(double magnitude) {
  return magnitude >= 1 / kLargestModerate && magnitude <= kLargestModerate;
}

bool is_moderate_factor(Value factor) {
  const std::optional<double> largest = largest_magnitude(factor);
  return largest && is_moderate_magnitude(*largest);
}

bool is_moderate_term(Value term) {
  const auto is_moderate = [](Value part) {
    // A slice of a long bias is left to the device, and so are long biases side by side.
    if (const View* slice = part.node().as<View>(); slice != nullptr && slice->condition.empty()) part = part.input(0);
    const std::optional<double> largest = largest_magnitude(part);
    return largest && *largest <= kLargestModerate;
  };
  if (!term.node().is<Concat>()) return is_moderate(term);
  return std::ranges::all_of(term.node().inputs, [&](ValueId part) { return is_moderate({term.builder(), part}); });
}

std::vector<double> typical_magnitudes(const Graph& graph) { return Estimator(graph).run(); }

}  // namespace infer
