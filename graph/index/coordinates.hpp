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
  int64_t extent;

  bool always_holds() const { return index.range().low >= 0 && index.range().high < extent; }
  bool never_holds() const { return index.range().high < 0 || index.range().low >= extent; }
  std::strong_ordering operator<=>(const Bound&) const = default;
};

/// Holds where all of its bounds do.
using Condition = std::vector<Bound>;

/// Both conditions, without the bounds that repeat or always hold.
Condition conjunction(const Condition& first, const Condition& second);
/// The condition that `position` lies inside `shape`.
Condition inside(const Coordinates& position, std::span<const int64_t> shape);

/// Every position of `shape`: variable n runs along axis n.
Coordinates coordinates_of(std::span<const int64_t> shape);
Coordinates substitute(const Coordinates& position, const Coordinates& variables);
Condition substitute(const Condition& condition, const Coordinates& variables);

/// A position's offset in row order, and back. An offset past the end overflows the outermost axis.
Index flatten(std::span<const Index> position, std::span<const int64_t> shape);
Coordinates unflatten(const Index& offset, std::span<const int64_t> shape);

/// Where an operand of shape `operand` is read, under NumPy's broadcasting, for the result at `position`.
Coordinates broadcast_position(std::span<const Index> position, std::span<const int64_t> operand);

}  // namespace infer
