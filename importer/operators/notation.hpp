#pragma once

#include <vector>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"
#include "importer/operator_table.hpp"

// What operators are written in, besides the graph's own expressions. Axes are never negative.

namespace infer {

inline Value abs(Value x) { return map(Function::Abs, {x}); }
inline Value floor(Value x) { return map(Function::Floor, {x}); }
inline Value ceil(Value x) { return -floor(-x); }
inline Value round(Value x) { return map(Function::Round, {x}); }
inline Value log(Value x) { return map(Function::Log, {x}); }
inline Value tanh(Value x) { return map(Function::Tanh, {x}); }
inline Value sigmoid(Value x) { return map(Function::Sigmoid, {x}); }
inline Value power(Operand base, Operand exponent) { return map(Function::Power, {base, exponent}); }
inline Value less_equal(Operand left, Operand right) { return map(Function::LessEqual, {left, right}); }
inline Value operator%(Operand left, Operand right) { return map(Function::Remainder, {left, right}); }
inline Value operator~(Value x) { return map(Function::Not, {x}); }
inline Value operator&(Operand left, Operand right) { return map(Function::And, {left, right}); }
inline Value operator|(Operand left, Operand right) { return map(Function::Or, {left, right}); }
inline Value is_nan(Value x) { return ~equal(x, x); }
/// Leaves out a multiplication by 1.
inline Value scaled(Value x, double factor) { return factor == 1 ? x : x * factor; }
inline Value plus(Value x, std::optional<Value> addend) { return addend ? x + *addend : x; }
inline Value sum(Value x, std::vector<int> axes, bool keep_axes) {
  return reduce(Function::Add, x, std::move(axes), keep_axes);
}

Value log_softmax(Value x, int axis);

/// `fill` everywhere in `shape`.
Value filled(Builder& builder, DataType type, const Extents& shape, Scalar fill);
/// Each element's i64 coordinate along `axis`, in a tensor that broadcasts to `shape`.
Value positions(Builder& builder, const Extents& shape, int axis);

/// A vector of these numbers.
Value vector_of(Builder& builder, DataType type, const std::vector<double>& numbers);

/// The axes from `first` up to, but not including, `last`.
std::vector<int> axis_range(int first, int last);
/// The extents along those axes.
Extents extents(Value value, int first, int last);

Value insert_axis(Value value, int axis);
/// Adds `count` axes of extent 1 at the end, which makes a vector broadcast along an inner axis.
Value append_axes(Value value, int count);
Value move_axis(Value value, int from, int to);
/// The part at `index` along `axis`, without that axis.
Value pick(Value value, int axis, Extent index);
Value flip(Value value, int axis);
/// Replaces the axes from `first` up to, but not including, `last` with `replacement`.
Value reshape_axes(Value value, int first, int last, const Extents& replacement);
/// Makes one axis of those.
Value merge_axes(Value value, int first, int last);
Value pad_axis(Value value, int axis, Extent before, Extent after, Scalar fill);
/// Repeats each element along `axis`, the last perhaps less often, to make `extent`.
Value repeat_each(Value value, int axis, int64_t repeats, Extent extent);
/// Joins values along a new axis.
Value stack(std::vector<Value> parts, int axis);

/// Like `pick`, but the index is data, so that every step of an unrolled loop runs the same kernels.
Value pick_step(Value value, int axis, int64_t step);
/// The same for a loop's counter, an i64 scalar, which is a constant where the loop is unrolled.
Value pick_step(Value value, int axis, Value counter);

/// As i64, with the negative ones counted from the end of `extent`.
Value wrap_indices(Value indices, Extent extent);
/// Replaces `axis` with the axes of `indices`, which are not negative.
Value take(Value data, int axis, Value indices);
/// Each element comes from where it lies itself, but at `indices`, of the same rank, along `axis`.
Value take_along(Value data, int axis, Value indices);

}  // namespace infer
