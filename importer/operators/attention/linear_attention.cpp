#include "importer/operators/attention/attend.hpp"
#include "importer/operators/control/iteration.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/math/activation.hpp"
#include "importer/operators/notation.hpp"

// Attention whose memory is one matrix for each head, which every token updates.

namespace infer {
namespace {

/// As `heads_of`, where no attribute counts them.
Value heads_of_size(const OnnxNode& node, size_t which, Extent size) {
  if (node.input(which).rank() != 3) return node.input(which, 4);
  const Extent heads = node.input(which).extent(2) / bounded(size, "a head's size", 1);
  return split_heads(node.input(which), bounded(heads, "the number of heads", 1));
}

Items linear_attention(const OnnxNode& node) {
  const std::string_view rule = node.choice("update_rule");
  // There is a state for each head of values. The queries may have more heads or fewer, and the keys fewer.
  const Value values = heads_of(node, 2, "kv_num_heads");
  const Value own_queries = heads_of(node, 0, "q_num_heads");
  const Value queries = own_queries.extent(1) < values.extent(1) ? shared_by(values, own_queries) : own_queries;
  const Value keys = shared_by(values, heads_of_size(node, 1, queries.extent(3)));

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

/// The logarithm of a state's decay, and the rate of its updates.
Items gates(const OnnxNode& node) {
  const auto wide = [&](size_t which) { return cast(node.input(which), DataType::F32); };
  const DataType type = node.input(0).type();
  return {cast(wide(2) * softplus(wide(0) + wide(1)), type),
          node.has_input(3) ? Item(cast(sigmoid(wide(3)), type)) : Item()};
}

}  // namespace

OperatorTable linear_attention_operators() {
  constexpr std::string_view kAttributes =
      "chunk_size kv_num_heads q_num_heads scale update_rule=gated_delta|gated|delta|linear";
  return {
      {"LinearAttention", linear_attention, {6, kAttributes}, Arithmetic::Widened},
      {"com.microsoft.LinearAttention", linear_attention, {6, "state_window=0", kAttributes}, Arithmetic::Widened},
      {"com.microsoft.LinearAttentionGate", gates, {4}},
  };
}

}  // namespace infer
