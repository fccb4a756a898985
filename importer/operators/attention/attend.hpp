#pragma once

#include <limits>
#include <optional>

#include "graph/builder/expressions.hpp"
#include "importer/onnx_node.hpp"

// What all attention operators are made of. Queries, keys and values are [batch, heads, length, size] here, and
// whatever is said of pairs broadcasts to [batch, heads, queries, keys].

namespace infer {

/// The logit of a key that is hidden.
inline constexpr double kNever = -std::numeric_limits<double>::infinity();

/// From and to [batch, length, heads * size].
Value split_heads(Value x, int64_t heads);
Value merge_heads(Value x);
/// An input that has its heads either apart, or side by side and counted by an attribute.
Value heads_of(const OnnxNode& node, size_t which, std::string_view count);
/// Repeats each head for the group of `queries`' heads that shares it.
Value shared_by(Value queries, Value x);

/// The attribute "scale", or else the usual one.
double scale_for(const OnnxNode& node, Value queries);

/// One integer, or one for each sample, as i64 [batch or 1, 1, 1, 1].
Value per_sample(Value counts);
/// The places of `x`'s tokens as the rows of the pairs, counted from `first`, and as their columns.
Value query_places(Value x, Operand first);
Value key_places(Value x);

/// A cache that grows by exactly `fresh`.
Value appended(std::optional<Value> past, Value fresh);
/// A cache of `capacity` tokens: the first `kept` of `past`, the first `added` of `fresh`, and then zeros.
Value written_to_cache(std::optional<Value> past, Value fresh, Extent capacity, Value kept, Operand added);

struct AttentionTerms {
  double scale;
  double soft_cap = 0;
  std::optional<Value> bias;
  std::optional<Value> visible;  ///< Without it, every key is.
  std::optional<Value> sinks;    ///< For each head, a logit that takes its share and adds nothing.
  /// Whether a query may see no key at all. It then gives zeros.
  bool may_hide_rows = false;

  void add_bias(Value addend);
  void confine_to(Value flags);
};

struct Attended {
  Value scaled;
  Value capped;
  Value logits;
  Value weights;
  Value result;
};

/// Product, scale, bias and mask, softmax, product: the one form that graph/analysis/attention.hpp finds. Logits are
/// f32 or wider, whatever the operands are.
Attended attend(Value queries, Value keys, Value values, const AttentionTerms& terms);

}  // namespace infer
