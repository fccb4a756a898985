#include <algorithm>
#include <cmath>
#include <utility>

#include "importer/operators/attention/attend.hpp"
#include "importer/operators/attention/rotary.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/layers/quantization.hpp"
#include "importer/operators/movement/slicing.hpp"
#include "importer/operators/notation.hpp"

// The attention operators that ONNX Runtime's optimiser and quantizer write.

namespace infer {
namespace {

/// The optional inputs that these operators share, each at a place of its own.
struct AttentionContext {
  std::optional<Value> mask;
  std::optional<Value> bias;
  std::optional<Value> past_keys;
  std::optional<Value> past_values;
  std::optional<Value> past_length;  ///< Where the past has a fixed capacity.
};

/// What a mask says of each key, for each query: lengths, ends and starts, or the flags themselves.
Value unmasked_keys(Value mask, Value keys, Value query_at) {
  const Extent batch = keys.extent(0);
  if (mask.rank() == 1) {
    const auto precedes = [&](Extent first) {
      return less(key_places(keys), per_sample(slice(mask, 0, first, batch)));
    };
    return mask.extent(0) == 2 * batch ? precedes(0) & ~precedes(batch) : precedes(0);
  }
  // With four axes it has a row for every place that a query can have.
  if (mask.rank() == 4) mask = take(pick(mask, 1, 0), 1, reshape(query_at, {query_at.size()}));
  if (mask.rank() != 2 && mask.rank() != 3) throw ModelError("a mask cannot be {}", to_string(mask.shape()));
  const int last = mask.rank() - 1;
  if (mask.extent(last) != 1) mask = pad_axis(mask, last, 0, keys.extent(2) - mask.extent(last), 0.0);
  return less(0, reshape_axes(mask, 1, 1, Extents(3 - last, 1)));
}

/// As GPT-NeoX does, with a base of 10,000.
Value rotated_by_place(const OnnxNode& node, Value x, Value places) {
  const int64_t declared = node.integer("rotary_embedding_dim", 0);
  const int64_t pairs = slice(x, 3, 0, declared > 0 ? Extent(declared) : x.extent(3)).extent(3) / 2;
  const Value steps = cast(positions(node.builder(), {pairs}, 0), x.type());
  const Value angles = cast(places, x.type()) * power(10000, steps / -pairs);
  return rotated(x, map(Function::Cos, {angles}), map(Function::Sin, {angles}), false);
}

/// The result, the keys and the values with their past, and the logits.
Items attend_in_context(const OnnxNode& node, Value queries, Value keys, Value values,
                        const AttentionContext& context) {
  const Extent past = context.past_keys ? context.past_keys->extent(2) : Extent();
  const bool is_fixed = context.past_keys && context.past_length;
  const Value earlier = per_sample(is_fixed ? *context.past_length : node.builder().size(DataType::I64, past));
  const Value query_at = query_places(queries, earlier);
  if (node.flag("do_rotary")) {
    queries = rotated_by_place(node, queries, query_at);
    keys = rotated_by_place(node, keys, query_at);
  }

  AttentionTerms terms{.scale = scale_for(node, queries), .bias = context.bias};
  if (is_fixed) {
    const Extent added = keys.extent(2);
    keys = written_to_cache(context.past_keys, keys, past, earlier, added);
    values = written_to_cache(context.past_values, values, past, earlier, added);
    terms.confine_to(less_equal(key_places(keys), take(key_places(keys), 0, earlier + (added - 1))));
    if (terms.bias) terms.bias = pad_axis(*terms.bias, 3, 0, past - terms.bias->extent(3), 0.0);
  } else {
    keys = appended(context.past_keys, keys);
    values = appended(context.past_values, values);
  }
  if (context.mask) {
    const Value is_masked = ~unmasked_keys(*context.mask, keys, query_at);
    terms.add_bias(cast(is_masked, queries.type()) * node.real("mask_filter_value", -10000));
  }
  if (node.flag("unidirectional")) terms.confine_to(less_equal(key_places(keys), query_at));
  const Attended attended = attend(queries, keys, values, terms);
  return {merge_heads(attended.result), keys, values, attended.logits};
}

/// `all` has the queries, keys and values side by side, and the input `past` its keys and values one above the other.
Items attend_to_projection(const OnnxNode& node, Value all, size_t past, AttentionContext context) {
  const Extents sizes =
      node.has("qkv_hidden_sizes") ? Extents(node.integers("qkv_hidden_sizes")) : Extents(3, all.extent(2) / 3);
  std::vector<Value> parts = split(all, 2, sizes);
  for (Value& part : parts) part = split_heads(part, node.count("num_heads"));
  if (node.has_input(past)) {
    context.past_keys = pick(node.input(past, 5), 0, 0);
    context.past_values = pick(node.input(past, 5), 0, 1);
  }
  const Items results = attend_in_context(node, parts.at(0), parts.at(1), parts.at(2), context);
  return {results[0], node.has_output(1) ? Item(stack({as_tensor(results[1]), as_tensor(results[2])}, 0)) : Item()};
}

Items projected_attention(const OnnxNode& node) {
  AttentionContext context{.mask = node.optional_input(3), .bias = node.optional_input(5)};
  if (node.flag("past_present_share_buffer")) context.past_length = node.input(6);
  return attend_to_projection(node, plus(matmul(node.input(0, 3), node.input(1, 2)), node.optional_input(2)), 4,
                              context);
}

Items quantized_attention(const OnnxNode& node) {
  const Value all = real_product(quantized_input(node, 0, 3, 6), quantized_input(node, 1, 4, 7));
  if (all.rank() != 3) throw ModelError("input 0 needs 3 axes");
  return attend_to_projection(node, all + node.input(2), 8, {.mask = node.optional_input(5)});
}

Items multi_head_attention(const OnnxNode& node) {
  int64_t bias_used = 0;
  // Those that are left out come packed into the last one given: [batch, length, heads, 2 or 3, size].
  const auto operand = [&](int which) {
    int given = which;
    while (given > 0 && !node.has_input(given)) --given;
    const Value input = node.input(given);
    const Value x =
        input.rank() == 5 ? move_axis(pick(input, 3, which - given), 2, 1) : heads_of(node, which, "num_heads");
    if (!node.has_input(3) || input.rank() == 4) return x;
    const int64_t width = x.extent(1) * x.extent(3);
    return x + reshape(slice(node.input(3), 0, std::exchange(bias_used, bias_used + width), width),
                       {x.extent(1), 1, x.extent(3)});
  };
  const Value queries = operand(0);
  const Value keys = operand(1);
  return attend_in_context(node, queries, keys, operand(2),
                           {node.optional_input(4), node.optional_input(5), node.optional_input(6),
                            node.optional_input(7), node.optional_input(8)});
}

/// T5's bias. Near distances have a bucket each, and far ones share buckets that widen up to `max_distance`.
Value relative_position_bias(const OnnxNode& node) {
  constexpr int64_t kFarthest = 1 << 20;
  const Value table = node.input(0, 2);
  const bool looks_ahead = node.flag("is_bidirectional");
  const int64_t buckets = table.extent(0) / (looks_ahead ? 2 : 1);
  const int64_t near = buckets / 2;
  const int64_t reach = node.count("max_distance");
  if (near == 0 || reach <= near || reach > kFarthest) throw ModelError("max_distance cannot be {}", reach);
  const auto logarithm = [&](int64_t distance) {
    return std::log(static_cast<float>(distance) / static_cast<float>(near));
  };
  const Tensor bucket_of = Tensor::generate(DataType::I64, {2 * reach + 1}, [&](int64_t at) {
    const int64_t first = looks_ahead && at > reach ? buckets : 0;
    const int64_t distance = looks_ahead ? std::abs(at - reach) : std::max<int64_t>(reach - at, 0);
    if (distance < near) return first + distance;
    const float steps = logarithm(distance) / logarithm(reach) * static_cast<float>(buckets - near);
    return first + std::min(near + static_cast<int64_t>(steps), buckets - 1);
  });

  const Extents pairs{node.read_size(1), node.read_size(2)};
  const Value ahead = positions(node.builder(), pairs, 1) - positions(node.builder(), pairs, 0);
  const Value chosen = take(node.builder().constant(bucket_of), 0, clamp(ahead, -reach, reach) + reach);
  // Whatever its shape says, the table lies head by head.
  return take(reshape(table, {1, table.extent(1), table.extent(0)}), 2, chosen);
}

constexpr std::string_view kMultiHeadAttributes = "mask_filter_value num_heads scale unidirectional";

}  // namespace

OperatorTable multi_head_operators() {
  using enum Arithmetic;
  return {
      {"com.microsoft.Attention",
       projected_attention,
       {7, "do_rotary past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim", kMultiHeadAttributes},
       Widened},
      {"com.microsoft.MultiHeadAttention", multi_head_attention, {9, kMultiHeadAttributes}, Widened},
      {"com.microsoft.QAttention",
       quantized_attention,
       {9, "do_rotary past_present_share_buffer=0", kMultiHeadAttributes},
       Widened},
      {"com.microsoft.RelativePositionBias", relative_position_bias, {3, "is_bidirectional max_distance"}},
  };
}

}  // namespace infer
