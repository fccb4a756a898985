#include <cmath>
#include <limits>

#include "importer/operators/control/iteration.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/movement/slicing.hpp"
#include "importer/operators/notation.hpp"

// Queries, keys and values are [batch, heads, length, size] here.

namespace infer {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

Value split_heads(Value x, int64_t heads) {
  return move_axis(reshape_axes(x, 2, 3, {heads, x.extent(2) / heads}), 2, 1);
}
Value merge_heads(Value x) { return merge_axes(move_axis(x, 1, 2), 2, 4); }

/// An input that has its heads either apart, or side by side and counted by an attribute.
Value heads_of(const OnnxNode& node, size_t which, std::string_view count) {
  return node.input(which).rank() == 3 ? split_heads(node.input(which), node.count(count)) : node.input(which, 4);
}

/// Repeats each head for the group of `queries`' heads that shares it.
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

Value similarities(const OnnxNode& node, Value queries, Value keys) {
  return matmul(queries, transposed(shared_by(queries, keys))) * scale_for(node, queries);
}

Value after(std::optional<Value> past, Value x) { return past ? concat({*past, x}, 2) : x; }

/// Hides from each query the keys that come after it, where `past` keys precede the first.
Value causal(Value scores, Extent past) {
  Builder& builder = scores.builder();
  return where(less(positions(builder, scores.shape(), 2) + past, positions(builder, scores.shape(), 3)), kNever,
               scores);
}

/// Whether each key is among the first `lengths` of its sample.
Value within(Value lengths, Value scores) {
  return less(positions(scores.builder(), scores.shape(), 3), append_axes(cast(lengths, DataType::I64), 3));
}

Items attention(const OnnxNode& node) {
  if (node.integer("left_window_size", -1) >= 0 || node.integer("right_window_size", -1) >= 0) {
    throw ModelError("sliding windows are not supported");
  }
  const Value queries = heads_of(node, 0, "q_num_heads");
  const Value keys = after(node.optional_input(4), heads_of(node, 1, "kv_num_heads"));
  const Value values = after(node.optional_input(5), cast(heads_of(node, 2, "kv_num_heads"), queries.type()));
  const Value raw = similarities(node, queries, keys);
  const double cap = node.real("softcap", 0);
  const Value capped = cap > 0 ? tanh(raw / cap) * cap : raw;

  Value scores = capped;
  if (node.has_input(3)) {
    const Value mask = node.input(3);
    const Value zero = node.builder().scalar(raw.type(), 0.0);
    const Value bias = mask.type() == DataType::Bool ? where(mask, zero, kNever) : cast(mask, raw.type());
    scores = scores + pad_axis(bias, bias.rank() - 1, 0, keys.extent(2) - bias.extent(-1), kNever);
  }
  if (node.flag("is_causal")) scores = causal(scores, node.has_input(4) ? node.input(4).extent(2) : Extent());
  if (node.has_input(6)) scores = where(within(node.input(6, 1), scores), scores, kNever);
  Value weights = softmax(scores, {3});
  // A query that may see no key gives zeros.
  if (node.has_input(3)) weights = where(equal(reduce(Function::Maximum, scores, {3}, true), kNever), 0, weights);

  const Value y = matmul(weights, shared_by(queries, values));
  const std::array stages{raw, capped, scores, weights};
  return {node.input(0).rank() == 3 ? merge_heads(y) : y, keys, values,
          stages.at(node.integer("qk_matmul_output_mode", 0))};
}

Value flex_attention(const OnnxNode& node) {
  const Value queries = node.input(0, 4);
  const auto modified = [&](std::string_view graph, Value x) {
    if (!node.has(graph)) return x;
    return cast(as_tensor(node.run(graph, {cast(x, node.type("softmax_precision", x.type()))}).at(0)), x.type());
  };
  const Value scores = modified("score_mod", similarities(node, queries, node.input(1, 4)));
  return matmul(modified("prob_mod", softmax(scores, {3})), shared_by(queries, node.input(2, 4)));
}

/// What ONNX Runtime's masks say of each key, for each query: lengths, ends and starts, or the flags themselves.
Value is_visible(Value mask, Value scores) {
  const Extent batch = scores.extent(0);
  if (mask.rank() == 1) {
    const Value before_end = within(slice(mask, 0, 0, batch), scores);
    return mask.extent(0) == 2 * batch ? before_end & ~within(slice(mask, 0, batch, batch), scores) : before_end;
  }
  if (mask.rank() > 3) throw ModelError("a mask of {} axes is not supported", mask.rank());
  return less(0, reshape_axes(mask, 1, 1, Extents(4 - mask.rank(), 1)));
}

/// The part that ONNX Runtime's two attention operators share.
Value masked_attention(const OnnxNode& node, Value queries, Value keys, Value values, std::optional<Value> mask,
                       Extent past) {
  constexpr size_t kBias = 5;
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer")) {
    throw ModelError("do_rotary and past_present_share_buffer are not supported");
  }
  Value scores = plus(similarities(node, queries, keys), node.optional_input(kBias));
  if (mask) scores = scores + cast(~is_visible(*mask, scores), scores.type()) * node.real("mask_filter_value", -10000);
  if (node.flag("unidirectional")) scores = causal(scores, past);
  return merge_heads(matmul(softmax(scores, {3}), values));
}

Items projected_attention(const OnnxNode& node) {
  const Value all = plus(matmul(node.input(0, 3), node.input(1, 2)), node.optional_input(2));
  std::vector<Value> parts =
      split(all, 2,
            node.has("qkv_hidden_sizes") ? Extents(node.integers("qkv_hidden_sizes")) : Extents(3, all.extent(2) / 3));
  for (Value& part : parts) part = split_heads(part, node.count("num_heads"));
  const std::optional<Value> past = node.optional_input(4);
  const Value keys = past ? after(pick(*past, 0, 0), parts.at(1)) : parts.at(1);
  const Value values = past ? after(pick(*past, 0, 1), parts.at(2)) : parts.at(2);
  const Value y =
      masked_attention(node, parts[0], keys, values, node.optional_input(3), past ? past->extent(3) : Extent());
  return {y, node.has_output(1) ? Item(stack({keys, values}, 0)) : Item()};
}

Items multi_head_attention(const OnnxNode& node) {
  if (node.has_input(8)) throw ModelError("past_sequence_length is not supported");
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
  const Value keys = after(node.optional_input(6), operand(1));
  const Value values = after(node.optional_input(7), operand(2));
  const Extent past = node.has_input(6) ? node.input(6).extent(2) : Extent();
  return {masked_attention(node, queries, keys, values, node.optional_input(4), past), keys, values};
}

Value rotary_embedding(const OnnxNode& node) {
  const Value x = heads_of(node, 0, "num_heads");
  const int64_t size = x.extent(3);
  const int64_t declared = bounded(node.integer("rotary_embedding_dim", 0), "rotary_embedding_dim", 0);
  const int64_t half = (declared != 0 ? declared : size) / 2;
  const auto table = [&](size_t which) {
    const Value rows = node.has_input(3) ? take(node.input(which, 2), 0, node.input(3, 2)) : node.input(which, 3);
    return insert_axis(slice(rows, 2, 0, half), 1);
  };
  const Value cosine = table(1);
  const Value sine = table(2);
  const bool interleaved = node.flag("interleaved");
  const Value real = slice(x, 3, 0, half, interleaved ? 2 : 1);
  const Value imaginary = interleaved ? slice(x, 3, 1, half, 2) : slice(x, 3, half, half);
  Value y = merge_axes(stack({cosine * real - sine * imaginary, sine * real + cosine * imaginary}, interleaved ? 4 : 3),
                       3, 5);
  if (2 * half < size) y = concat({y, slice(x, 3, 2 * half, size - 2 * half)}, 3);
  return node.input(0).rank() == 3 ? merge_heads(y) : y;
}

Items linear_attention(const OnnxNode& node) {
  const std::string_view rule = node.choice("update_rule");
  const Value queries = heads_of(node, 0, "q_num_heads");
  const Value keys = heads_of(node, 1, "kv_num_heads");
  const Value values = heads_of(node, 2, "kv_num_heads");
  const Extents state_shape{keys.extent(0), keys.extent(1), keys.extent(3), values.extent(3)};
  const Value start = node.optional_input(3).value_or(filled(node.builder(), keys.type(), state_shape, 0.0));
  const auto step = [&](Value counter, const Items& earlier) {
    node.unroll(1);
    const auto row = [&](Value x) { return insert_axis(pick_step(x, 2, counter), 2); };
    Value state = as_tensor(earlier[0]);
    if (rule.starts_with("gated")) state = state * exp(transposed(row(heads_of(node, 4, "kv_num_heads"))));
    const Value key = row(keys);
    Value value = row(values);
    if (rule.ends_with("delta"))
      value = append_axes(pick_step(node.input(5, 3), 1, counter), 2) * (value - matmul(key, state));
    state = state + transposed(key) * value;
    return Items{state, pick(matmul(row(queries), shared_by(queries, state)), 2, 0)};
  };
  const IterationResult result = iterate(node, {.steps = keys.extent(2), .state = {start}, .kept = 1, .step = step});
  return {merge_heads(move_axis(concat(result.kept[0], 0), 0, 2) * scale_for(node, queries)), result.state[0]};
}

}  // namespace

OperatorTable attention_operators() {
  using enum Arithmetic;
  return {
      {"Attention",
       attention,
       {7,
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode=0|1|2|3 right_window_size scale "
        "softcap softmax_precision"},
       Widened},
      {"LinearAttention",
       linear_attention,
       {6, "chunk_size kv_num_heads q_num_heads scale update_rule=gated_delta|gated|delta|linear"},
       Widened},
      {"RotaryEmbedding", rotary_embedding, {4, "interleaved num_heads rotary_embedding_dim"}, Widened},
      {"ai.onnx.preview.FlexAttention", flex_attention, {3, "prob_mod scale score_mod softmax_precision"}, Widened},
      {"com.microsoft.Attention",
       projected_attention,
       {7,
        "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes rotary_embedding_dim "
        "scale unidirectional"},
       Widened},
      {"com.microsoft.MultiHeadAttention",
       multi_head_attention,
       {8, "mask_filter_value num_heads scale unidirectional"},
       Widened},
  };
}

}  // namespace infer
