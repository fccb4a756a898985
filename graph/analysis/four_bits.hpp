#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// A value, read at a position.
struct Place {
  ValueId value;
  Coordinates position;
};

/// Follows views without padding, and casts to floats, back to what they read.
Place source_of(const Graph& graph, Place place);

/// Whether a value is integers of four bits, by its type or because they were masked out of wider ones.
bool has_four_bits(const Graph& graph, ValueId value);

/// A constant matrix of the form (codes - zero point) * scales, where the codes have four bits. Positions are in terms
/// of the matrix's own coordinates.
struct FourBitMatrix {
  Place codes;
  std::optional<Place> zero_point;
  std::vector<Place> scales;
};
std::optional<FourBitMatrix> four_bit_matrix(const Graph& graph, ValueId value);

/// The weights of a MatMul that stay packed, and that its kernel decodes. All three have the weights' shape, or are
/// literals. Zero points and scales are the same for aligned runs of at least 16 steps.
struct PackedWeights {
  ValueId words;  ///< The u32 that holds a code. It has those of eight steps, the first in its lowest bits.
  ValueId zero_points;
  ValueId scales;
};
/// Once the pass `keep-packed` has run.
std::optional<PackedWeights> packed_weights(const Graph& graph, ValueId product);

}  // namespace infer
