#include "passes/quantization/layer.hpp"

#include <numeric>

#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

constexpr double kSteps = 127;
/// Gives a channel of zeros a scale that can be divided by.
constexpr double kLeastWeight = 1e-20;

/// Rounds so that the taps of each window keep their sum, by rounding up those with the largest fractions. Neighbouring
/// pixels are alike, so errors that cancel within a window mostly cancel in the result.
Value rounded_by_windows(Value weights) {
  const Value taps =
      reshape(weights, {weights.extent(0) * weights.extent(1), weights.size() / weights.extent(0) / weights.extent(1)});
  const Value floors = map(Function::Floor, {taps});
  const Value fractions = taps - floors;
  const Value raised = map(Function::Round, {reduce(Function::Add, fractions, {1}, true)});
  const Value ranks = cast(sorted_order(sorted_order(fractions, 1, true), 1), DataType::F32);
  return reshape(where(less(ranks, raised), floors + 1, floors), weights.shape());
}

class Layer {
 public:
  explicit Layer(Value layer) : layer_(layer), weights_(cast(layer.input(1), DataType::F32)) {
    if (const Conv* conv = layer.node().as<Conv>()) conv_ = *conv;
    summed_axes_.resize(conv_ ? weights_.rank() - 1 : 1);
    std::iota(summed_axes_.begin(), summed_axes_.end(), conv_ ? 1 : weights_.rank() - 2);
  }

  Value quantized(Value operand, const std::vector<double>& factors, std::vector<double> means) const {
    const Value weights = factors.empty() ? weights_ : weights_ / for_each_weight(factors);
    const Value largest = reduce(Function::Maximum, map(Function::Abs, {weights}), summed_axes_, true);
    const Value scale = maximum(largest, kLeastWeight) / kSteps;
    const bool has_windows = conv_ && weights.size() > weights.extent(0) * weights.extent(1);
    const Value steps = has_windows ? rounded_by_windows(weights / scale) : map(Function::Round, {weights / scale});
    const Value rounded = dequantize(to_quantized(steps, std::nullopt, DataType::I8), scale, std::nullopt);
    const Value result =
        layer_.builder().add(layer_.node().operation, {operand, rounded}, DataType::F32, layer_.shape());
    if (means.empty()) return result;

    for (size_t channel = 0; channel < factors.size(); ++channel) means[channel] *= factors[channel];
    return result + mean_result(weights - steps * scale, means);
  }

 private:
  /// What the layer gives on average with other weights. For the rounding's errors, that is the bias which they cause.
  Value mean_result(Value weights, const std::vector<double>& means) const {
    const Value sums = reduce(Function::Add, weights * for_each_weight(means), summed_axes_, true);
    if (!conv_) return sums;
    Shape shape(weights.rank(), 1);
    shape[1] = sums.size();
    const int64_t spread = element_count(conv_->spreads);
    return reshape(spread == 1 ? sums : sums / spread, shape);
  }

  /// The number of the operand's channel that each weight multiplies.
  Value for_each_weight(const std::vector<double>& numbers) const {
    Builder& builder = layer_.builder();
    if (!conv_ || conv_->groups == 1) return along_axis(builder, numbers, summed_axes_.front(), weights_.rank());
    Shape shape = weights_.shape();
    std::fill(shape.begin() + 2, shape.end(), 1);
    const Coordinates position = coordinates_of(shape);
    const Index group = position[0] / (shape[0] / conv_->groups);
    return view(along_axis(builder, numbers, 0, 1), shape, {.source = {group * shape[1] + position[1]}});
  }

  Value layer_;
  Value weights_;
  std::optional<Conv> conv_;
  std::vector<int> summed_axes_;  ///< Of the weights.
};

}  // namespace

Value quantized_layer(Value layer, Value operand, const std::vector<double>& factors,
                      const std::vector<double>& means) {
  return cast(Layer(layer).quantized(operand, factors, means), layer.type());
}

Value along_axis(Builder& builder, const std::vector<double>& numbers, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = std::ssize(numbers);
  return builder.constant(Tensor::generate(DataType::F32, shape, [&](int64_t offset) { return numbers[offset]; }));
}

}  // namespace infer
