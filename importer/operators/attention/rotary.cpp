#include "importer/operators/attention/rotary.hpp"

#include <algorithm>
#include <numeric>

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

/// For each pair of features, whether it turns with a token's time (0), row (1) or column (2).
std::vector<double> streams_of_pairs(const OnnxNode& node, int64_t pairs) {
  const std::vector<int64_t> sections = node.integers("mrope_section");
  const auto is_count = [&](int64_t count) { return count >= 0 && count <= pairs; };
  if (sections.size() != 3 || !std::ranges::all_of(sections, is_count) ||
      std::reduce(sections.begin(), sections.end()) != pairs)
    throw ModelError("mrope_section must divide {} pairs into three parts", pairs);
  std::vector<double> streams;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t in_turns = pair / 3 < sections[pair % 3] ? pair % 3 : 0;
    const int64_t in_runs = pair < sections[0] ? 0 : pair < sections[0] + sections[1] ? 1 : 2;
    streams.push_back(static_cast<double>(node.flag("mrope_layout") ? in_turns : in_runs));
  }
  return streams;
}

Value multimodal_rotary_embedding(const OnnxNode& node) {
  const Value x = heads_of(node, 0, "num_heads");
  const Extent pairs = rotated_pairs(node, x.extent(3));
  const Value streams =
      vector_of(node.builder(), DataType::I64, streams_of_pairs(node, slice(x, 3, 0, pairs).extent(3)));
  const Value places = insert_axis(take(move_axis(node.input(1, 3), 0, 2), 2, streams), 1);
  const auto angles = [&](size_t which) {
    const Coordinates at = coordinates_of(places.shape());
    const Value own = gather(slice(node.input(which, 2), 1, 0, pairs), places.shape(), {std::nullopt, at[3]}, {places});
    return scaled(own, node.real("scale", 1));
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
      {"com.microsoft.MRotaryEmbedding",
       multimodal_rotary_embedding,
       {4, "interleaved is_packed_batching=0 mrope_layout=0|1 mrope_section num_heads rotary_embedding_dim scale"}},
      // ONNX Runtime's kernels do not read `scale` either.
      {"com.microsoft.RotaryEmbedding",
       microsoft_rotary_embedding,
       {4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale"}},
  };
}

}  // namespace infer
