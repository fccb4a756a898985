#include "importer/operators/attention/rotary.hpp"

#include <algorithm>

#include "importer/operators/attention/attend.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// The attribute's number of features, or else `all`, in pairs.
Extent rotated_pairs(const OnnxNode& node, Extent all) {
  const Extent declared = bounded(node.integer("rotary_embedding_dim", 0), "rotary_embedding_dim", 0);
  return (declared != 0 ? declared : all) / 2;
}

Value like_input(const OnnxNode& node, Value y) { return node.input(0).rank() == 3 ? merge_heads(y) : y; }

Value as_places(Value ids) { return append_axes(insert_axis(ids, 1), 1); }

Value rotary_embedding(const OnnxNode& node) {
  const Value x = heads_of(node, 0, "num_heads");
  const auto angles = [&](size_t which) {
    const Value all = node.has_input(3) ? angles_at(node.input(which, 2), as_places(node.input(3, 2)))
                                        : insert_axis(node.input(which, 3), 1);
    return slice(all, 3, 0, rotated_pairs(node, x.extent(3)));
  };
  return like_input(node, rotated(x, angles(1), angles(2), node.flag("interleaved")));
}

Value microsoft_rotary_embedding(const OnnxNode& node) {
  // Without a number of heads, the tables tell their size.
  const Extent size = std::max<Extent>(2 * node.input(2, 2).extent(1), 1);
  const bool counts_heads = node.input(0).rank() != 3 || node.integer("num_heads", 0) != 0;
  const Value x = counts_heads ? heads_of(node, 0, "num_heads")
                               : split_heads(node.input(0), std::max<Extent>(node.input(0).extent(2) / size, 1));
  // A single number is the place of the first token.
  const Value ids = node.input(1);
  const Value places = ids.rank() == 2 ? as_places(ids) : query_places(x, per_sample(reshape(ids, {1})));
  const auto angles = [&](size_t which) {
    return slice(angles_at(node.input(which, 2), places), 3, 0, rotated_pairs(node, x.extent(3)));
  };
  return like_input(node, rotated(x, angles(2), angles(3), node.flag("interleaved")));
}

}  // namespace

Value rotated(Value x, Value cosines, Value sines, bool is_interleaved) {
  const DataType wide = x.type() == DataType::F64 ? x.type() : DataType::F32;
  const Extent pairs = cosines.extent(3);
  const int side = is_interleaved ? 4 : 3;
  const Value paired =
      reshape_axes(slice(x, 3, 0, 2 * pairs), 3, 4, is_interleaved ? Extents{pairs, 2} : Extents{2, pairs});
  const Value is_first = equal(positions(x.builder(), paired.shape(), side), 0);
  const Value straight = cast(paired, wide) * cast(insert_axis(cosines, side), wide);
  const Value crossed = cast(flip(paired, side), wide) * cast(insert_axis(sines, side), wide);
  const Value y = merge_axes(cast(where(is_first, straight - crossed, straight + crossed), x.type()), 3, 5);
  return 2 * pairs == x.extent(3) ? y : concat({y, slice(x, 3, 2 * pairs, x.extent(3) - 2 * pairs)}, 3);
}

Value angles_at(Value table, Value places) { return take(table, 0, pick(places, 3, 0)); }

OperatorTable rotary_operators() {
  return {
      {"RotaryEmbedding", rotary_embedding, {4, "interleaved num_heads rotary_embedding_dim"}},
      // ONNX Runtime's kernels do not read `scale` either.
      {"com.microsoft.RotaryEmbedding",
       microsoft_rotary_embedding,
       {4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale"}},
  };
}

}  // namespace infer
