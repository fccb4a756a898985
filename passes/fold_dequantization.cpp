// A dequantized value is (bytes - zero point) * scale. Views and max pooling commute with that, and a product of two
// such values is a product of their bytes, followed by terms for the zero points:
//
//     (x - a) . (w - b) = x . w  -  a * (1 . (w - b))  -  b * (x . 1)
//
// Padding is zeros in all three products, because a copy engine can pad with nothing else. With constant weights the
// second term is computed at load. Any other reader dequantizes for itself, so that only the bytes are stored.
//
// The sums are exact while they fit in i32, so a deeper product stays in floats. The terms are then subtracted as
// floats, which loses less than a product of floats would. A second scale joins the first only if it is moderate, and a
// second zero point only if both are.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "graph/analysis/contraction.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

using enum DataType;

/// The distance between the two types of bytes.
constexpr int64_t kHalfRange = 128;

/// (bytes - zero_point) * scale, in the type of those two.
struct Dequantized {
  Value bytes;
  Value zero_point;
  Value scale;
  std::vector<int> origins;

  static Dequantized plain(Value bytes, DataType type, int64_t zero_point = 0) {
    return {bytes, bytes.builder().scalar(type, zero_point), bytes.builder().scalar(type, 1)};
  }
  Value value() const { return with_origins(scaled(centred(bytes, zero_point, scale.type()), scale), origins); }
};

/// A scale or a zero point of a view's operand, for its result.
Value behind_view(Value parameter, const View& moves, Extents shape) {
  if (parameter.size() == 1) return reshape(parameter, {});
  const Coordinates source = broadcast_position(moves.source, parameter.shape());
  for (int axis = 0; Extent & extent : shape) {
    if (std::ranges::none_of(source, [&](const Index& index) { return index.depends_on(axis); })) extent = 1;
    ++axis;
  }
  return view(parameter, shape, {.source = source});
}

std::optional<Dequantized> viewed(const Dequantized& form, View moves, const Extents& shape) {
  if (!moves.condition.empty()) {
    const std::optional<double> zero_point = number_of(form.zero_point);
    if (to_double(moves.fill) != 0 || form.scale.size() != 1 || !zero_point) return std::nullopt;
    moves.fill = round_to(form.bytes.type(), *zero_point);
    if (to_double(moves.fill) != *zero_point) return std::nullopt;
  }
  return Dequantized{view(form.bytes, shape, moves), behind_view(form.zero_point, moves, shape),
                     behind_view(form.scale, moves, shape), form.origins};
}

Value as_signed(Value bytes) { return bit_cast(map(Function::Xor, {bytes, kHalfRange}), I8); }

/// Sees through `as_signed`.
Dequantized widened(Value bytes, DataType type) {
  if (bytes.node().is(Function::BitCast) && bytes.input(0).type() == U8) {
    const Value flipped = bytes.input(0);
    if (flipped.node().is(Function::Xor) && flipped.input(1).rank() == 0 && number_of(flipped.input(1)) == kHalfRange) {
      return Dequantized::plain(flipped.input(0), type, kHalfRange);
    }
  }
  return Dequantized::plain(bytes, type);
}

/// Unsigned weights mostly have a zero point of 128, and signed ones then need none.
Dequantized signed_weights(Dequantized weights) {
  if (weights.bytes.type() == I8 || !weights.bytes.node().is_constant) return weights;
  weights.bytes = as_signed(weights.bytes);
  weights.zero_point = weights.zero_point - kHalfRange;
  return weights;
}

/// One Conv or MatMul, to be applied to other operands.
class Product {
 public:
  explicit Product(Value product) : product_(product), is_conv_(product.node().is<Conv>()) {}

  /// Nothing, if a scale or a zero point varies along the sum, or if the sum could overflow.
  std::optional<Value> of(const Dequantized& left, const Dequantized& right) const {
    if (is_float(product_.type()) && !sums_fit(left.bytes.type(), right.bytes.type())) return std::nullopt;
    const std::optional<Value> left_scale = per_row(left.scale);
    const std::optional<Value> left_zero = per_row(left.zero_point);
    const std::optional<Value> right_scale = per_column(right.scale);
    const std::optional<Value> right_zero = per_column(right.zero_point);
    if (!left_scale || !left_zero || !right_scale || !right_zero) return std::nullopt;

    const DataType type = product_.type();
    Value sums = cast(with_operands(left.bytes, right.bytes, product_.shape()), type);
    if (!is_filled_with(*left_zero, 0))
      sums = sums - *left_zero * column_sums(centred(right.bytes, right.zero_point, type));
    if (!is_filled_with(*right_zero, 0)) sums = sums - cast(row_sums(left.bytes), type) * *right_zero;
    return with_origins(scaled(sums, *left_scale * *right_scale), merge_origins(left.origins, right.origins));
  }

 private:
  bool sums_fit(DataType left, DataType right) const {
    const auto largest = [](DataType type) { return type == U8 ? 2 * kHalfRange - 1 : kHalfRange; };
    const Extent depth = Contraction(product_.builder().graph(), product_.id()).depth();
    return depth <= std::numeric_limits<int32_t>::max() / largest(left) / largest(right);
  }

  std::optional<Value> per_row(Value parameter) const {
    if (parameter.size() == 1) return reshape(parameter, {});
    return !is_conv_ && parameter.extent(-1) == 1 ? std::optional(parameter) : std::nullopt;
  }

  std::optional<Value> per_column(Value parameter) const {
    if (parameter.size() == 1) return reshape(parameter, {});
    if (!is_conv_) return parameter.rank() == 1 || parameter.extent(-2) == 1 ? std::optional(parameter) : std::nullopt;
    if (parameter.rank() != product_.rank() || parameter.extent(0) != parameter.size()) return std::nullopt;
    return along_channels(parameter);
  }

  Value along_channels(Value vector) const {
    Extents shape(product_.rank(), 1);
    shape[1] = vector.size();
    return reshape(vector, shape);
  }

  Value with_operands(Value left, Value right, const Extents& shape) const {
    Operation operation = product_.node().operation;
    if (Conv* conv = std::get_if<Conv>(&operation)) conv->groups = left.extent(1) / right.extent(1);
    return product_.builder().add(std::move(operation), {left, right}, sum_type(left.type()), shape);
  }

  Value ones(DataType type, const Extents& shape) const { return broadcast(product_.builder().scalar(type, 1), shape); }

  /// 1 . weights, which differs between pixels only where the window meets padding.
  Value column_sums(Value weights) const {
    if (!is_conv_) return reduce(Function::Add, weights, {weights.rank() - 2}, true);
    // A convolution of ones would do, but would be taken for a layer and run in halves.
    const int rank = product_.rank();
    const Value taps = reduce(Function::Add, weights, {1}, true);
    const Contraction contraction(product_.builder().graph(), product_.id());
    const Extent count = contraction.depth() / contraction.channels();
    Extents shape = product_.shape();
    shape[0] = 1;
    // Each tap's steps start with that of the first channel.
    const auto factors =
        contraction.factors(coordinates_of(shape), Index::variable(rank, count) * contraction.channels());
    if (factors.condition.empty()) std::fill(shape.begin() + 2, shape.end(), 1);
    shape.push_back(count);
    return reduce(Function::Add, view(taps, shape, {factors.right, factors.condition}), {rank}, false);
  }

  /// bytes . 1
  Value row_sums(Value bytes) const {
    if (!is_conv_) return matmul(bytes, ones(I8, {bytes.extent(-1), 1}));
    Extents window = product_.input(1).shape();
    Extents shape = product_.shape();
    const int64_t groups = window[0] = shape[1] = product_.node().as<Conv>()->groups;
    Coordinates source = coordinates_of(product_.shape());
    source[1] = source[1] / (product_.extent(1) / groups);
    return view(with_operands(bytes, ones(I8, window), shape), product_.shape(), {.source = source});
  }

  Value product_;
  bool is_conv_;
};

class Folder {
 public:
  Value operator()(Value value, ValueId /*original*/) {
    if (value.node().inputs.empty() || value.size() == 0 || value.input(0).size() == 0) return value;
    if (value.node().is_product()) return product(value);
    if (value.node().is(Function::Quantize)) return requantized(value);
    if (std::optional<Dequantized> form = derived_form(value)) {
      form->origins = merge_origins(form->origins, value.node().origins);
      return remember(value.node().is<Reduce>() ? form->value() : value, *form);
    }
    // A view that cannot take the bytes is left as it is, for the max pooling that may follow.
    return value.node().is<View>() ? value : with_own_operands(value);
  }

 private:
  std::optional<Dequantized> form_of(Value value) const {
    const auto entry = forms_.find(value.id());
    return entry != forms_.end() ? std::optional(entry->second) : std::nullopt;
  }

  Value remember(Value value, const Dequantized& form) {
    forms_.emplace(value.id(), form);
    return value;
  }

  std::optional<Dequantized> derived_form(Value value) const {
    const Value operand = value.input(0);
    if (value.type() != F32 && value.type() != I32) return std::nullopt;
    if (value.node().is(Function::Cast) && is_byte(operand.type())) return widened(operand, value.type());
    if (value.node().is<Reduce>()) return greatest(value);
    const std::optional<Dequantized> form = form_of(operand);
    if (!form) return std::nullopt;
    if (value.node().is<View>()) return viewed(*form, *value.node().as<View>(), value.shape());
    return value.node().is<Map>() && operand.shape() == value.shape() ? mapped(*form, value) : std::nullopt;
  }

  static std::optional<Dequantized> mapped(Dequantized form, Value value) {
    const bool multiplies = value.node().is(Function::Multiply);
    if (!multiplies && !value.node().is(Function::Subtract)) return std::nullopt;
    const Value parameter = value.input(1).size() == 1 ? reshape(value.input(1), {}) : value.input(1);
    if (parameter.rank() != 0 && parameter.size() == value.size()) return std::nullopt;
    if (number_of(form.scale) != 1 && !(multiplies && is_moderate_factor(parameter))) return std::nullopt;
    const bool shifts_again = !multiplies && number_of(form.zero_point) != 0;
    if (shifts_again && parameter.node().is<Constant>() &&
        !(is_moderate_term(parameter) && is_moderate_term(form.zero_point))) {
      return std::nullopt;
    }
    if (multiplies) {
      form.scale = scaled(parameter, form.scale);
    } else {
      form.zero_point = number_of(form.zero_point) == 0 ? parameter : form.zero_point + parameter;
    }
    return form;
  }

  /// Max pooling, if the bytes are in the order of their values.
  std::optional<Dequantized> greatest(Value pooled) const {
    const Reduce reduction = *pooled.node().as<Reduce>();
    const Value taps = pooled.input(0);
    const bool is_padded = taps.node().is<View>() && to_double(taps.node().as<View>()->fill) == -INFINITY;
    std::optional<Dequantized> form = form_of(is_padded ? taps.input(0) : taps);
    if (reduction.function != Function::Maximum || !form || form->zero_point.rank() != 0 || form->scale.rank() != 0 ||
        !(number_of(form->scale) > 0)) {
      return std::nullopt;
    }
    if (is_padded) {
      View windows = *taps.node().as<View>();
      windows.fill = lowest(form->bytes.type());
      form->bytes = view(form->bytes, taps.shape(), windows);
    }
    form->bytes = reduce(Function::Maximum, form->bytes, reduction.axes, reduction.keep_axes);
    return form;
  }

  Value product(Value value) const {
    const std::optional<Dequantized> left = form_of(value.input(0));
    const std::optional<Dequantized> right = form_of(value.input(1));
    return left && right ? Product(value).of(*left, signed_weights(*right)).value_or(value) : value;
  }

  /// Signed bytes with the lowest zero point are made as unsigned ones with none, which their readers then take.
  Value requantized(Value value) const {
    const auto [x, zero_point] = unrounded(value);
    if (value.type() == I8 && x.shape() == value.shape() && number_of(zero_point) == -kHalfRange) {
      return as_signed(requantized(to_quantized(x, std::nullopt, U8)));
    }
    const std::optional<Dequantized> form = x.node().is(Function::Divide) ? form_of(x.input(0)) : std::nullopt;
    const auto are_equal = [](Value first, Value second) {
      return number_of(first) && number_of(first) == number_of(second);
    };
    const bool changes_nothing = form && form->bytes.type() == value.type() && form->bytes.shape() == value.shape() &&
                                 are_equal(form->scale, x.input(1)) && are_equal(form->zero_point, zero_point) &&
                                 std::isnormal(static_cast<float>(*number_of(form->scale) * 2 * kHalfRange));
    return changes_nothing ? form->bytes : value;
  }

  Value with_own_operands(Value value) {
    for (size_t which = 0; which < value.node().inputs.size(); ++which) {
      const std::optional<Dequantized> form = form_of(value.input(which));
      if (form && !form->bytes.node().is_constant) value = with_input(value, which, remember(form->value(), *form));
    }
    return value;
  }

  std::map<ValueId, Dequantized> forms_;
};

}  // namespace

Graph fold_dequantization(const Graph& graph) { return rewrite(graph, Folder()); }

}  // namespace infer
