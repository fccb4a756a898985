#include "engine/normalization.hpp"

#include <algorithm>
#include <functional>

#include "graph/builder/expressions.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Tensor channels_first(const Tensor& image, const Shape& shape) {
  const int64_t channels = image.shape().back();
  const int64_t pixels = image.size() / channels;
  return Tensor::generate(image.type(), shape,
                          [&](int64_t offset) { return image.at(offset % pixels * channels + offset / pixels); });
}

/// The part in the shape in which it broadcasts over a tensor. Nothing, if it fits in no way.
std::optional<Tensor> aligned(const Tensor& part, const Extents& shape) {
  const Shape extents = without_ones(part.shape());
  const int64_t rank = std::ssize(shape);
  Shape result(rank, 1);
  if (part.size() == 1) return part.reshaped(result);

  // Channels come before two spatial axes, or last, or second.
  for (const int64_t axis : {rank - 3, rank - 1, int64_t{1}}) {
    if (extents.size() != 1 || axis < 0 || axis >= rank || shape[axis] != part.size()) continue;
    result[axis] = part.size();
    return part.reshaped(result);
  }
  for (int64_t axis = rank; axis-- > 0 && element_count(result) != part.size();) result[axis] = shape[axis];
  if (element_count(result) != part.size()) return std::nullopt;
  Shape sample = without_ones(result);
  if (extents.size() == 1 || extents == sample) return part.reshaped(result);
  std::ranges::rotate(sample, sample.begin() + 1);
  if (extents == sample) return channels_first(part, result);
  return std::nullopt;
}

/// 16-bit pixels as fractions of 0 to 255. The whole part is divided as an integer, so that whole levels are exact.
Value in_byte_levels(Value pixels, DataType real) {
  constexpr int64_t kStep = 257;
  const Value levels = cast(pixels, DataType::I32);
  return cast(levels / kStep, real) + cast(map(Function::Remainder, {levels, kStep}), real) / kStep;
}

}  // namespace

Value normalized(Value input, DataType type, const Normalization& normalization) {
  const bool is_deep = input.type() == DataType::U16 && type != DataType::U16;
  if (normalization.is_empty() && is_float(type) && !is_deep) return cast(input, type);
  const DataType real = type == DataType::F64 ? type : DataType::F32;
  Value value = is_deep ? in_byte_levels(input, real) : cast(input, real);
  const auto apply = [&](Function function, const std::optional<Tensor>& part, std::string_view setting) {
    if (!part) return;
    const std::optional<Tensor> operand = aligned(*part, input.shape());
    if (!operand) {
      throw UsageError(
          "`{}` holds {} values, but an input of {} takes one, one a channel, or a whole image of its size", setting,
          to_string(part->shape()), to_string(input.shape()));
    }
    value = map(function, {value, input.builder().constant(operand->converted(real))});
  };
  apply(Function::Multiply, normalization.scale, "scale");
  apply(Function::Subtract, normalization.mean, "mean");
  apply(Function::Divide, normalization.deviation, "std");
  if (!is_float(type)) value = clamp(map(Function::Round, {value}), to_double(lowest(type)), to_double(highest(type)));
  return cast(value, type);
}

Tensor denormalized(const Tensor& output, const Normalization& normalization) {
  std::vector<double> values = output.doubles();
  const auto undo = [&](const std::optional<Tensor>& part, auto inverse) {
    const std::optional<Tensor> operand = part ? aligned(*part, output.shape()) : std::nullopt;
    if (!operand) return;
    int64_t repeats = 1;
    for (size_t axis = output.shape().size(); axis-- > 0 && operand->shape()[axis] == 1;) {
      repeats *= output.shape()[axis];
    }
    const std::vector<double> numbers = operand->doubles();
    for (size_t offset = 0; double& value : values)
      value = inverse(value, numbers[offset++ / repeats % numbers.size()]);
  };
  undo(normalization.deviation, std::multiplies{});
  undo(normalization.mean, std::plus{});
  undo(normalization.scale, std::divides{});
  return Tensor::generate(DataType::F32, output.shape(), [&](int64_t offset) { return values[offset]; });
}

}  // namespace infer
