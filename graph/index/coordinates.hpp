#pragma once

#include <span>
#include <vector>

#include "graph/data/shape.hpp"
#include "graph/index/index.hpp"

namespace infer {

/// A symbolic position in a tensor: one expression an axis.
using Coordinates = std::vector<Index>;

/// The condition 0 <= index < extent.
struct Bound {
  Index index;
  Extent extent;

  // As far as is known without a guard.
  bool always_holds() const;
  bool never_holds() const;

  std::strong_ordering operator<=>(const Bound& other) const;
  bool operator==(const Bound& other) const { return std::is_eq(*this <=> other); }
};

/// Holds where all of its bounds do.
using Condition = std::vector<Bound>;

/// Both conditions, without the bounds that repeat or always hold.
Condition conjunction(const Condition& first, const Condition& second);
/// The condition that `position` lies inside `shape`.
Condition inside(const Coordinates& position, const Extents& shape);

/// Every position of `shape`: variable n runs along axis n.
Coordinates coordinates_of(const Extents& shape);
Coordinates substitute(const Coordinates& position, const Coordinates& variables);
Condition substitute(const Condition& condition, const Coordinates& variables);

/// A position's offset in row order, and back. An offset past the end overflows the outermost axis.
Index flatten(std::span<const Index> position, const Extents& shape);
Coordinates unflatten(const Index& offset, const Extents& shape);

/// Where an operand of shape `operand` is read, under NumPy's broadcasting, for the result at `position`.
Coordinates broadcast_position(std::span<const Index> position, const Extents& operand);

}  // namespace infer
