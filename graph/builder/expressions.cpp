#include "graph/builder/expressions.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "graph/builder/views.hpp"
#include "graph/error.hpp"

namespace infer {

Value Operand::like(Value other) const {
  if (const auto* size = std::get_if<Extent>(&content_)) return other.builder().size(other.type(), *size);
  return value() != nullptr ? *value() : other.builder().scalar(other.type(), std::get<Scalar>(content_));
}

Value map(Function function, const std::vector<Operand>& operands) {
  const auto last_value = std::find_if(operands.rbegin(), operands.rend(), std::mem_fn(&Operand::value));
  if (last_value == operands.rend()) throw std::logic_error("a map of numbers alone has no type");
  const Value model = *last_value->value();

  std::vector<Value> inputs;
  Extents shape;
  for (const Operand& operand : operands) {
    inputs.push_back(operand.like(model));
    shape = broadcast_shapes(shape, inputs.back().shape());
  }
  return model.builder().add(Map{function}, inputs, is_comparison(function) ? DataType::Bool : model.type(), shape);
}

Value cast(Value value, DataType type) {
  return value.type() == type ? value : value.builder().add(Map{Function::Cast}, {value}, type, value.shape());
}

Value bit_cast(Value value, DataType type) {
  return value.type() == type ? value : value.builder().add(Map{Function::BitCast}, {value}, type, value.shape());
}

std::optional<double> number_of(Value value) {
  return value.node().is_literal() ? std::optional(to_double(value.node().as<Constant>()->tensor.at(0))) : std::nullopt;
}

bool is_filled_with(Value value, double number) {
  const auto* constant = value.node().as<Constant>();
  return constant != nullptr &&
         std::ranges::all_of(constant->tensor.doubles(), [&](double element) { return element == number; });
}

Value scaled(Value value, Value factor) {
  return factor.rank() == 0 && number_of(factor) == 1 ? value : value * factor;
}

Value iota(Builder& builder, const Extents& shape, const Index& index) {
  return builder.add(Iota{index}, {}, DataType::I64, shape);
}

Value reduce(Function function, Value value, std::vector<int> axes, bool keep_axes) {
  if (axes.empty()) return value;
  std::ranges::sort(axes);
  if (axes.front() < 0 || axes.back() >= value.rank() || std::ranges::adjacent_find(axes) != axes.end()) {
    throw ModelError("the axes of a reduction repeat, or lie outside the shape {}", to_string(value.shape()));
  }
  Extents shape;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (!is_reduced || keep_axes) shape.push_back(is_reduced ? Extent(1) : value.extent(axis));
  }
  return value.builder().add(Reduce{function, std::move(axes), keep_axes}, {value}, value.type(), shape);
}

Value mean(Value value, const std::vector<int>& axes, bool keep_axes) {
  const Value sum = reduce(Function::Add, value, axes, keep_axes);
  Extent count = 1;
  for (const int axis : axes) count *= value.extent(axis);
  return sum / count;
}

Value softmax(Value value, const std::vector<int>& axes) {
  const Value powers = exp(value - reduce(Function::Maximum, value, axes, true));
  return powers / reduce(Function::Add, powers, axes, true);
}

Value conv(Value input, Value weights, Conv parameters, Extents pads_after) {
  const int axes = input.rank() - 2;
  if (axes < 1 || weights.rank() != input.rank()) {
    throw ModelError("cannot convolve {} with weights {}", to_string(input.shape()), to_string(weights.shape()));
  }
  const auto complete = [&](auto& list, const char* name, int64_t neutral) {
    // Far past any real model, and small enough for the arithmetic below.
    constexpr int64_t kLargest = 1 << 24;
    if (list.empty()) list.assign(axes, neutral);
    if (std::ssize(list) != axes) throw ModelError("{} {} do not suit {} spatial axes", list.size(), name, axes);
    for (const Extent entry : list) {
      if (entry > kLargest || entry < (neutral == 1 ? 1 : -kLargest)) throw ModelError("{} cannot be {}", name, entry);
    }
  };
  complete(parameters.strides, "strides", 1);
  complete(parameters.dilations, "dilations", 1);
  complete(parameters.spreads, "strides", 1);
  complete(parameters.pads, "pads", 0);
  complete(pads_after, "pads", 0);

  Extents shape{input.extent(0), weights.extent(0)};
  for (int axis = 0; axis < axes; ++axis) {
    const auto span = [](Extent extent, int64_t step) { return element_count(Extents{extent, step}) - step + 1; };
    const Extent padded =
        span(input.extent(axis + 2), parameters.spreads[axis]) + parameters.pads[axis] + pads_after[axis];
    const Extent window = span(weights.extent(axis + 2), parameters.dilations[axis]);
    if (window > padded) throw ModelError("a window of {} does not fit in a padded extent of {}", window, padded);
    shape.push_back((padded - window) / parameters.strides[axis] + 1);
  }
  return input.builder().add(std::move(parameters), {input, weights}, sum_type(input.type()), shape);
}

Value matmul(Value left, Value right) {
  const Extents first = left.shape();
  const Extents second = right.shape();
  if (first.size() < 2 || second.size() < 2) {
    throw ModelError("cannot multiply {} by {}", to_string(first), to_string(second));
  }
  Extents shape = broadcast_shapes({first.begin(), first.end() - 2}, {second.begin(), second.end() - 2});
  shape.insert(shape.end(), {left.extent(-2), right.extent(-1)});
  return left.builder().add(MatMul{}, {left, right}, sum_type(left.type()), shape);
}

Value concat(const std::vector<Value>& parts, int axis) {
  if (parts.empty()) throw ModelError("there is nothing to concatenate");
  if (parts.size() == 1) return parts[0];
  Extents shape = parts[0].shape();
  for (const Value& part : parts | std::views::drop(1)) {
    if (part.rank() != std::ssize(shape) || axis >= part.rank()) {
      throw ModelError("cannot concatenate {} and {} along axis {}", to_string(shape), to_string(part.shape()), axis);
    }
    shape[axis] += part.extent(axis);
  }
  std::vector joined{parts[0]};
  for (const Value& part : parts | std::views::drop(1)) {
    const std::optional<Value> both = joined_slices(joined.back(), part, axis);
    if (both) joined.pop_back();
    joined.push_back(both.value_or(part));
  }
  return joined.size() == 1 ? joined[0] : parts[0].builder().add(Concat{axis}, joined, parts[0].type(), shape);
}

Value gather(Value data, const Extents& shape, std::vector<std::optional<Index>> source, std::vector<Value> indices) {
  indices.insert(indices.begin(), data);
  return data.builder().add(Gather{std::move(source)}, indices, data.type(), shape);
}

Value scatter(Value data, Value indices, Value updates, Scatter parameters) {
  return data.builder().add(parameters, {data, indices, updates}, data.type(), data.shape());
}

Value cumulative(Function function, Value value, int axis) {
  return value.builder().add(Cumulative{function, axis}, {value}, value.type(), value.shape());
}

Value sorted_order(Value value, int axis, bool descending) {
  return value.builder().add(Sort{axis, descending}, {value}, DataType::I64, value.shape());
}

Value walk_forest(Value keys, Value records, Value leaves, int64_t groups, Forest parameters) {
  return keys.builder().add(parameters, {keys, records, leaves}, leaves.type(),
                            {keys.extent(0), groups, leaves.extent(1)});
}

}  // namespace infer
