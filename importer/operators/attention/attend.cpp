#include "importer/operators/attention/attend.hpp"

#include <cmath>
#include <utility>

#include "importer/operators/notation.hpp"

namespace infer {
namespace {

Value softmax_with_sinks(Value logits, Value sinks) {
  sinks = reshape(cast(sinks, logits.type()), {sinks.size(), 1, 1});
  const Value greatest = maximum(reduce(Function::Maximum, logits, {3}, true), sinks);
  const Value powers = exp(logits - greatest);
  return powers / (sum(powers, {3}, true) + exp(sinks - greatest));
}

/// Decided by the masks alone, so that a NaN in the data still shows.
Value sees_some_key(const AttentionTerms& terms) {
  std::optional<Value> flags = terms.visible;
  if (terms.bias) {
    const Value is_open = ~equal(*terms.bias, kNever);
    flags = flags ? *flags & is_open : is_open;
  }
  return reduce(Function::Maximum, *flags, {flags->rank() - 1}, true);
}

}  // namespace

Value split_heads(Value x, int64_t heads) {
  return move_axis(reshape_axes(x, 2, 3, {heads, x.extent(2) / heads}), 2, 1);
}

Value merge_heads(Value x) { return merge_axes(move_axis(x, 1, 2), 2, 4); }

Value heads_of(const OnnxNode& node, size_t which, std::string_view count) {
  return node.input(which).rank() == 3 ? split_heads(node.input(which), node.count(count)) : node.input(which, 4);
}

Value shared_by(Value queries, Value x) {
  const int64_t heads = queries.extent(1);
  if (x.extent(1) == 0 || heads % x.extent(1) != 0) throw ModelError("{} heads cannot share {}", heads, x.extent(1));
  Extents shape = insert_axis(x, 2).shape();
  shape[2] = heads / x.extent(1);
  return merge_axes(broadcast(insert_axis(x, 2), shape), 1, 3);
}

double scale_for(const OnnxNode& node, Value queries) {
  const double scale = node.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(queries.extent(3)));
}

Value per_sample(Value counts) { return reshape(cast(counts, DataType::I64), {counts.size(), 1, 1, 1}); }

Value query_places(Value x, Operand first) { return positions(x.builder(), x.shape(), 2) + first; }

Value key_places(Value x) { return positions(x.builder(), {x.extent(2)}, 0); }

Value appended(std::optional<Value> past, Value fresh) { return past ? concat({*past, fresh}, 2) : fresh; }

Value written_to_cache(std::optional<Value> past, Value fresh, Extent capacity, Value kept, Operand added) {
  Extents shape = fresh.shape();
  const Extent count = std::exchange(shape[2], capacity);
  const Value places = positions(fresh.builder(), shape, 2) - kept;
  Value cache = filled(fresh.builder(), fresh.type(), shape, 0.0);
  if (count > 0) {
    const Value tokens = surely_at_most(count, 1) ? broadcast(fresh, shape)
                                                  : take_along(fresh, 2, broadcast(clamp(places, 0, count - 1), shape));
    cache = where(less(places, added), tokens, 0);
  }
  return past ? where(less(places, 0), pad_axis(*past, 2, 0, capacity - past->extent(2), 0.0), cache) : cache;
}

void AttentionTerms::add_bias(Value addend) { bias = plus(addend, bias); }

void AttentionTerms::confine_to(Value flags) { visible = visible ? *visible & flags : flags; }

Attended attend(Value queries, Value keys, Value values, const AttentionTerms& terms) {
  // Kernels multiply halves as they are. Other narrow floats would lose too much as weights.
  const DataType type = queries.type();
  const DataType wide = type == DataType::F64 ? type : DataType::F32;
  const auto operand = [&](Value x) { return shared_by(queries, cast(x, type == DataType::F16 ? type : wide)); };

  const Value products = cast(matmul(operand(queries), transposed(operand(keys))), wide);
  const Value scaled = products * terms.scale;
  const Value capped = terms.soft_cap > 0 ? tanh(products * (terms.scale / terms.soft_cap)) * terms.soft_cap : scaled;
  Value logits = terms.bias ? capped + cast(*terms.bias, wide) : capped;
  if (terms.visible) logits = where(*terms.visible, logits, kNever);
  if (logits.shape() != products.shape())
    throw ModelError("its masks do not suit scores of {}", to_string(products.shape()));
  Value weights = terms.sinks ? softmax_with_sinks(logits, *terms.sinks) : softmax(logits, {3});
  values = operand(values);
  Value result = matmul(cast(weights, values.type()), values);
  if (terms.may_hide_rows && (terms.visible || terms.bias)) {
    const Value sees = sees_some_key(terms);
    weights = where(sees, weights, 0);
    result = where(sees, result, 0);
  }
  return {scaled, capped, logits, weights, cast(result, type)};
}

}  // namespace infer
