#pragma once

#include <map>
#include <optional>

#include "graph/graph.hpp"

// Models work out shapes with ordinary operators on small tensors. Where open extents go into those, their elements are
// followed as extents too, so that the shapes that come out are formulas.

namespace infer {

/// A small tensor's elements in row order, as fractions. Only floats have a denominator, a power of two, and then only
/// numbers that they hold exactly.
struct SizeElements {
  Extents numerators;
  int64_t denominator = 1;

  /// Pins them.
  Tensor tensor(DataType type, const Shape& shape) const;
};

/// The values whose elements are known, and not all fixed.
using KnownSizes = std::map<ValueId, SizeElements>;

/// Those of a small constant, or of a value that is known.
std::optional<SizeElements> size_elements(const Graph& graph, ValueId value, const KnownSizes& known);

/// A node's elements, if it is not constant but they follow from open extents. Comparisons leave guards.
std::optional<SizeElements> follow_size_arithmetic(const Graph& graph, const Node& node, const KnownSizes& known);

}  // namespace infer
