#pragma once

#include <concepts>
#include <optional>
#include <variant>
#include <vector>

#include "graph/builder/builder.hpp"

// Tensor expressions that compute; builder/views.hpp has those that only rearrange. Each throws a ModelError when its
// operands do not suit it. Axes are never negative.

namespace infer {

/// A value, or a number that takes the type of the values beside it.
class Operand {
 public:
  // NOLINTBEGIN(*-explicit-*): conversions are this class's purpose.
  Operand(Value value) : content_(value) {}
  Operand(std::integral auto number) : content_(Scalar{static_cast<int64_t>(number)}) {}
  Operand(std::floating_point auto number) : content_(Scalar{static_cast<double>(number)}) {}
  Operand(Extent size) : content_(size) {}
  // NOLINTEND(*-explicit-*)

  const Value* value() const { return std::get_if<Value>(&content_); }
  Value like(Value other) const;

 private:
  std::variant<Value, Scalar, Extent> content_;
};

/// Applies a scalar function, with NumPy's broadcasting. At least one operand, besides a condition, is a value.
Value map(Function function, const std::vector<Operand>& operands);
Value cast(Value value, DataType type);
Value bit_cast(Value value, DataType type);

inline Value operator-(Value value) { return map(Function::Negate, {value}); }
inline Value operator+(Operand left, Operand right) { return map(Function::Add, {left, right}); }
inline Value operator-(Operand left, Operand right) { return map(Function::Subtract, {left, right}); }
inline Value operator*(Operand left, Operand right) { return map(Function::Multiply, {left, right}); }
inline Value operator/(Operand left, Operand right) { return map(Function::Divide, {left, right}); }
inline Value minimum(Operand left, Operand right) { return map(Function::Minimum, {left, right}); }
inline Value maximum(Operand left, Operand right) { return map(Function::Maximum, {left, right}); }
inline Value clamp(Value value, Operand low, Operand high) { return minimum(maximum(value, low), high); }
inline Value equal(Operand left, Operand right) { return map(Function::Equal, {left, right}); }
inline Value less(Operand left, Operand right) { return map(Function::Less, {left, right}); }
inline Value where(Value condition, Operand yes, Operand no) { return map(Function::Where, {condition, yes, no}); }
inline Value sqrt(Value value) { return map(Function::Sqrt, {value}); }
inline Value exp(Value value) { return map(Function::Exp, {value}); }

/// The value of a literal.
std::optional<double> number_of(Value value);
/// Whether all its elements are known to be `number`. False for a constant that is left to the device.
bool is_filled_with(Value value, double number);
/// `value * factor`, with no node if that changes nothing.
Value scaled(Value value, Value factor);

/// An i64 tensor whose elements are `index`, an expression of `coordinates_of(shape)`.
Value iota(Builder& builder, const Extents& shape, const Index& index);

Value reduce(Function function, Value value, std::vector<int> axes, bool keep_axes);
Value mean(Value value, const std::vector<int>& axes, bool keep_axes);
Value softmax(Value value, const std::vector<int>& axes);

/// Empty members of `parameters`, and empty `pads_after`, take their neutral values.
Value conv(Value input, Value weights, Conv parameters, Extents pads_after = {});
/// Both operands have at least two axes.
Value matmul(Value left, Value right);

Value concat(const std::vector<Value>& parts, int axis);
/// See Gather. `source` is written in terms of `coordinates_of(shape)`.
Value gather(Value data, const Extents& shape, std::vector<std::optional<Index>> source, std::vector<Value> indices);
Value scatter(Value data, Value indices, Value updates, Scatter parameters);

Value cumulative(Function function, Value value, int axis);
/// See Sort.
Value sorted_order(Value value, int axis, bool descending = false);
/// See Forest.
Value walk_forest(Value keys, Value records, Value leaves, int64_t groups, Forest parameters);

}  // namespace infer
