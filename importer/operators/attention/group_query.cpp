#include <cstdint>

#include "importer/operators/attention/attend.hpp"
#include "importer/operators/attention/rotary.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/movement/slicing.hpp"
#include "importer/operators/notation.hpp"

// Each sample's length is data, so one graph serves a cache that grows and one of a fixed capacity, at every step.

namespace infer {
namespace {

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const OnnxNode& node)
      : node_(node),
        operands_(separate_operands()),
        is_windowed_(node.flag("sliding_window_cache")),
        capacity_(cache_capacity()),
        total_(total_tokens()),
        added_(node.has_input(kQueryLengths) ? per_sample(node.input(kQueryLengths, 1))
                                             : node.builder().size(DataType::I64, operands_[1].extent(2))),
        earlier_(maximum(total_ - added_, 0)) {}

  Items lower() const {
    const Value first_query = node_.has_input(kQueryLengths) ? earlier_ : maximum(total_ - operands_[0].extent(2), 0);
    const Value queries = embedded(0, first_query);
    const Value keys = in_cache(kPastKeys, embedded(1, earlier_));
    const Value values = in_cache(kPastValues, operands_[2]);
    const Value key_at = is_windowed_ ? key_places(keys) + evicted_at(earlier_) : key_places(keys);
    const Attended attended = attend(queries, keys, values, terms(queries, query_places(queries, first_query), key_at));
    const Value scores = node_.integer("qk_output", 0) == 2 ? attended.weights : attended.scaled;
    return {merge_heads(attended.result), present(keys), present(values),
            node_.has_output(3) ? Item(cast(slice(scores, 3, 0, node_.read_size(kLongest)), queries.type())) : Item()};
  }

 private:
  enum Place : uint8_t {
    kPastKeys = 3,
    kPastValues,
    kLastPlaces,
    kLongest,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths,
  };

  std::vector<Value> separate_operands() const {
    const int64_t heads = node_.count("num_heads");
    const int64_t shared = node_.count("kv_num_heads");
    if (!node_.has_input(1))
      return split(split_heads(node_.input(0, 3), heads + 2 * shared), 1, {heads, shared, shared});
    return {split_heads(node_.input(0, 3), heads), split_heads(node_.input(1, 3), shared),
            split_heads(node_.input(2, 3), shared)};
  }

  Extent cache_capacity() const {
    if (is_windowed_) return node_.input(kPastKeys, 4).extent(2);
    const Extent past = node_.has_input(kPastKeys) ? node_.input(kPastKeys, 4).extent(2) : Extent();
    // While the tokens fit in the cache, nothing depends on their number.
    return node_.read_sizes(maximum(reshape(node_.input(kLongest), {}), past))[0];
  }

  /// Of each sample, the new ones included.
  Value total_tokens() const {
    const Value last = per_sample(node_.input(kLastPlaces));
    // As an index, a place outside the cache is an error.
    return (is_windowed_ ? last : take(positions(node_.builder(), {capacity_}, 0), 0, last)) + 1;
  }

  /// The queries or the keys, normalized and turned. Their first token has the place `first`.
  Value embedded(size_t which, Value first) const {
    Value x = operands_[which];
    if (const std::optional<Value> weights = node_.optional_input(kQueryNorm + which)) {
      const double epsilon =
          node_.real(which == 0 ? "q_norm_epsilon" : "k_norm_epsilon", node_.real("qk_norm_epsilon", 1e-6));
      const Value wide = cast(x, DataType::F32);
      x = cast(wide / sqrt(mean(wide * wide, {3}, true) + epsilon) * cast(*weights, DataType::F32), x.type());
    }
    if (!node_.flag("do_rotary")) return x;
    const Value places = node_.has_input(kPositions)
                             ? append_axes(insert_axis(slice(node_.input(kPositions, 2), 1, 0, x.extent(2)), 1), 1)
                             : query_places(x, first);
    return rotated(x, angles_at(node_.input(kCosines, 2), places), angles_at(node_.input(kSines, 2), places),
                   node_.flag("rotary_interleaved"));
  }

  /// How many of its first tokens a windowed cache has dropped, which it does in batches of all that the window spares.
  Value evicted_at(Value tokens) const {
    const Extent batch = capacity_ - node_.count("local_window_size") + 1;
    if (batch < 1) throw ModelError("a cache of {} tokens is too short for its window", capacity_);
    return (maximum(tokens - capacity_, 0) + (batch - 1)) / batch * batch;
  }

  /// All that the queries may see. A windowed cache drops tokens only afterwards.
  Value in_cache(Place past, Value fresh) const {
    if (!is_windowed_) return written_to_cache(node_.optional_input(past), fresh, capacity_, earlier_, added_);
    return written_to_cache(node_.input(past), fresh, capacity_ + fresh.extent(2), earlier_ - evicted_at(earlier_),
                            added_);
  }

  Value present(Value cache) const {
    if (!is_windowed_) return cache;
    const Extents shape = slice(cache, 2, 0, capacity_).shape();
    const Value places = positions(node_.builder(), shape, 2) + (evicted_at(total_) - evicted_at(earlier_));
    return take_along(cache, 2, broadcast(minimum(places, cache.extent(2) - 1), shape));
  }

  AttentionTerms terms(Value queries, Value query_at, Value key_at) const {
    AttentionTerms terms{.scale = scale_for(node_, queries),
                         .soft_cap = node_.real("softcap", 0),
                         .sinks = node_.optional_input(kSinks)};
    if (!terms.sinks && node_.integer("smooth_softmax", 0) == 1)
      terms.sinks = node_.builder().scalar(DataType::F32, 0.0);
    // A query in the padding still sees its own place, so no row is empty.
    terms.confine_to(node_.flag("causal", true) ? less_equal(key_at, query_at) : less(key_at, total_));
    if (const int64_t window = node_.integer("local_window_size", -1); window > 0)
      terms.confine_to(less(query_at - key_at, window));
    if (!node_.has_input(kBias)) return terms;

    const Value bias = node_.input(kBias, 4);
    const Value columns = minimum(key_at, bias.extent(3) - 1);
    const Value spread = broadcast(bias, broadcast_shapes(bias.shape(), total_.shape()));
    terms.bias =
        take_along(spread, 3, broadcast(columns, broadcast_shapes(slice(spread, 3, 0, 1).shape(), columns.shape())));
    return terms;
  }

  const OnnxNode& node_;
  std::vector<Value> operands_;  ///< The new queries, keys and values.
  bool is_windowed_;
  Extent capacity_;
  // Numbers of tokens, for each sample.
  Value total_;
  Value added_;
  Value earlier_;
};

}  // namespace

OperatorTable group_query_operators() {
  return {{"com.microsoft.GroupQueryAttention",
           [](const OnnxNode& node) { return GroupQueryAttention(node).lower(); },
           {17,
            "causal do_rotary k_norm_epsilon k_quant_type=NONE kv_cache_bit_width=0 kv_num_heads local_window_size "
            "num_heads q_norm_epsilon qk_norm_epsilon qk_output=0|1|2 rotary_interleaved scale sliding_window_cache "
            "smooth_softmax softcap v_quant_type=NONE"}}};
}

}  // namespace infer
