#include "importer/operators/math/reduction.hpp"

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

using Axes = std::vector<int>;

constexpr std::string_view kReductionAttributes = "axes keepdims noop_with_empty_axes";

/// Gives `fold` the node's operand and axes.
template <Value (*fold)(Value, const Axes&, bool)>
Value reduction(const OnnxNode& node) {
  const Value x = node.input(0);
  Axes axes = resolve_axes(node.read_list("axes", 1), x.rank());
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  return fold(x, axes, node.flag("keepdims", true));
}

template <Function function>
Value folded(Value x, const Axes& axes, bool keep_axes) {
  return reduce(function, x, axes, keep_axes);
}

Value sum_of_magnitudes(Value x, const Axes& axes, bool keep_axes) { return sum(abs(x), axes, keep_axes); }
Value sum_of_squares(Value x, const Axes& axes, bool keep_axes) { return sum(x * x, axes, keep_axes); }

/// Of integers it is exact, if their squares' sum fits in 63 bits.
Value length(Value x, const Axes& axes, bool keep_axes) {
  if (is_float(x.type())) return sqrt(sum_of_squares(x, axes, keep_axes));
  constexpr int64_t kLargestRoot = 3'000'000'000;
  const Value squares = sum_of_squares(cast(x, DataType::I64), axes, keep_axes);
  const Value rough = cast(length(cast(x, DataType::F32), axes, keep_axes), DataType::I64);
  // A step of Newton's method leaves the root, or one more.
  const Value near = (rough + squares / rough) / 2;
  return cast(where(less(rough, kLargestRoot), where(less(squares, near * near), near - 1, near), rough), x.type());
}

Value log_sum(Value x, const Axes& axes, bool keep_axes) {
  if (is_float(x.type())) return log(sum(x, axes, keep_axes));
  return cast(log(cast(sum(cast(x, DataType::I64), axes, keep_axes), DataType::F32)), x.type());
}

Value log_sum_exp(Value x, const Axes& axes, bool keep_axes) {
  const Value greatest = reduce(Function::Maximum, x, axes, true);
  if (is_float(x.type())) {
    const Value shift = where(is_nan(greatest - greatest), 0, greatest);
    const Value result = log_sum(exp(x - shift), axes, keep_axes);
    return result + reshape(shift, result.shape());
  }
  const Value below = cast(cast(x, DataType::I64) - cast(greatest, DataType::I64), DataType::F32);
  const Value rest = log_sum(exp(below), axes, keep_axes);
  const Value whole = reshape(greatest, rest.shape());
  // The sum of the two is truncated towards zero.
  return whole + cast(where(less(cast(whole, DataType::F32) + rest, 0), ceil(rest), rest), x.type());
}

template <Function function>
Value arg_reduction(const OnnxNode& node) {
  const Value x = node.input(0);
  return extreme_position(function, x, node.axis(x.rank(), 0), node.flag("select_last_index"),
                          node.flag("keepdims", true));
}

/// Before opset 13, these operators treat all the axes from `axis` on as one.
template <Value (*function)(Value, int)>
Value along_axis(const OnnxNode& node) {
  const Value x = node.input(0);
  if (node.opset() >= 13) return function(x, node.axis(x.rank(), -1));
  const int axis = node.axis(x.rank(), x.rank() == 1 ? 0 : 1);
  return reshape(function(merge_axes(x, axis, x.rank()), axis), x.shape());
}

Value plain_softmax(Value x, int axis) { return softmax(x, {axis}); }

/// The bias broadcasts to the data, and all the axes from `axis` on count as one.
Value biased_softmax(const OnnxNode& node) {
  const Value x = node.input(0) + node.input(1);
  return softmax(x, axis_range(node.axis(x.rank(), 1), x.rank()));
}

Value hardmax(Value x, int axis) {
  const Value first = extreme_position(Function::Maximum, x, axis, false, true);
  return cast(equal(positions(x.builder(), x.shape(), axis), first), x.type());
}

template <Function function>
Value running(const OnnxNode& node) {
  Value x = node.input(0);
  const int axis = resolve_axis(node.read_integer(1), x.rank());
  if (node.flag("reverse")) x = flip(x, axis);
  if (node.flag("exclusive")) x = pad_axis(x, axis, 1, -1, identity_of({function}, x.type()));
  x = cumulative(function, x, axis);
  return node.flag("reverse") ? flip(x, axis) : x;
}

}  // namespace

Value extreme_position(Function function, Value x, int axis, bool last, bool keep_axis) {
  const Value extreme = reduce(function, x, {axis}, true);
  const Value is_extreme = is_float(x.type()) ? equal(x, extreme) | is_nan(x) : equal(x, extreme);
  const Value candidates = where(is_extreme, positions(x.builder(), x.shape(), axis), last ? Extent() : x.extent(axis));
  return reduce(last ? Function::Maximum : Function::Minimum, candidates, {axis}, keep_axis);
}

OperatorTable reduction_operators() {
  using enum Arithmetic;
  using enum Function;
  return {
      {"ArgMax", arg_reduction<Maximum>, {1, "axis keepdims select_last_index"}},
      {"ArgMin", arg_reduction<Minimum>, {1, "axis keepdims select_last_index"}},
      {"CumProd", running<Multiply>, {2, "exclusive reverse"}, Widened},
      {"CumSum", running<Add>, {2, "exclusive reverse"}, Widened},
      {"Hardmax", along_axis<hardmax>, {1, "axis"}},
      {"LogSoftmax", along_axis<log_softmax>, {1, "axis"}, Widened},
      {"ReduceL1", reduction<sum_of_magnitudes>, {2, kReductionAttributes}},
      {"ReduceL2", reduction<length>, {2, kReductionAttributes}, Widened},
      {"ReduceLogSum", reduction<log_sum>, {2, kReductionAttributes}, Widened},
      {"ReduceLogSumExp", reduction<log_sum_exp>, {2, kReductionAttributes}, Widened},
      {"ReduceMax", reduction<folded<Maximum>>, {2, kReductionAttributes}},
      {"ReduceMean", reduction<mean>, {2, kReductionAttributes}, Widened},
      {"ReduceMin", reduction<folded<Minimum>>, {2, kReductionAttributes}},
      {"ReduceProd", reduction<folded<Multiply>>, {2, kReductionAttributes}},
      {"ReduceSum", reduction<folded<Add>>, {2, kReductionAttributes}},
      {"ReduceSumSquare", reduction<sum_of_squares>, {2, kReductionAttributes}, Widened},
      {"Softmax", along_axis<plain_softmax>, {1, "axis"}, Widened},
      {"com.microsoft.BiasSoftmax", biased_softmax, {2, "axis is_inner_broadcast"}, Widened},
  };
}

}  // namespace infer
