#include <array>

#include "importer/operators/attention/attend.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// ONNX's own attention operators.

namespace infer {
namespace {

AttentionTerms standard_terms(const OnnxNode& node, Value queries, Value keys) {
  AttentionTerms terms{.scale = scale_for(node, queries), .soft_cap = node.real("softcap", 0)};
  if (node.has_input(3)) {
    const Value mask = node.input(3).rank() == 0 ? append_axes(node.input(3), 1) : node.input(3);
    const auto lengthened = [&](double fill) {
      return pad_axis(mask, mask.rank() - 1, 0, keys.extent(2) - mask.extent(-1), fill);
    };
    (mask.type() == DataType::Bool ? terms.visible : terms.bias) =
        lengthened(mask.type() == DataType::Bool ? 0 : kNever);
  }
  // The queries are the last of the tokens, in the node's own cache or in one that is kept outside it.
  Operand first = node.has_input(4) ? node.input(4).extent(2) : Extent();
  if (node.has_input(6)) {
    const Value lengths = per_sample(node.input(6, 1));
    terms.confine_to(less(key_places(keys), lengths));
    if (!node.has_input(4)) first = lengths - queries.extent(2);
  }
  const Value ahead = key_places(keys) - query_places(queries, first);
  const int64_t most_behind = node.integer("left_window_size", -1);
  const int64_t most_ahead = node.flag("is_causal") ? 0 : node.integer("right_window_size", -1);
  if (most_behind >= 0) terms.confine_to(less_equal(-most_behind, ahead));
  if (most_ahead >= 0) terms.confine_to(less_equal(ahead, most_ahead));
  terms.may_hide_rows = node.has_input(3) || node.has_input(6) || most_behind >= 0;
  return terms;
}

Items attention(const OnnxNode& node) {
  const Value queries = heads_of(node, 0, "q_num_heads");
  const Value keys = appended(node.optional_input(4), heads_of(node, 1, "kv_num_heads"));
  const Value values = appended(node.optional_input(5), heads_of(node, 2, "kv_num_heads"));
  // Only the arithmetic is widened, so that each cache keeps its own type.
  const Value wide = queries.type() == DataType::F64 ? queries : cast(queries, DataType::F32);
  const auto [scaled, capped, logits, weights, result] =
      attend(wide, keys, values, standard_terms(node, queries, keys));
  const Value y = cast(result, queries.type());
  const Value stage = std::array{scaled, capped, logits, weights}.at(node.integer("qk_matmul_output_mode", 0));
  return {node.input(0).rank() == 3 ? merge_heads(y) : y, keys, values, cast(stage, queries.type())};
}

Value flex_attention(const OnnxNode& node) {
  const Value queries = node.input(0, 4);
  const auto modified = [&](std::string_view graph, Value x) {
    if (!node.has(graph)) return x;
    return cast(as_tensor(node.run(graph, {cast(x, node.type("softmax_precision", x.type()))}).at(0)), x.type());
  };
  const Value scores = attend(queries, node.input(1, 4), node.input(2, 4), {.scale = scale_for(node, queries)}).scaled;
  return matmul(modified("prob_mod", softmax(modified("score_mod", scores), {3})), shared_by(queries, node.input(2)));
}

}  // namespace

OperatorTable attention_operators() {
  using enum Arithmetic;
  return {
      {"Attention",
       attention,
       {7,
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode=0|1|2|3 right_window_size scale "
        "softcap softmax_precision"}},
      {"ai.onnx.preview.FlexAttention", flex_attention, {3, "prob_mod scale score_mod softmax_precision"}, Widened},
  };
}

}  // namespace infer
