#pragma once

#include <optional>

#include "graph/graph.hpp"

// The sums that a norm takes of its operand.

namespace infer {

/// For x - sum(x) / count, that sum. `count` is any scalar.
std::optional<ValueId> sum_that_centres(const Graph& graph, ValueId centred);

/// The same, if the sum runs along the last axis and `count` is that axis's extent.
bool is_centred_row(const Graph& graph, ValueId centred);

/// The value itself, or the halves that it is the floats of.
ValueId before_widening(const Graph& graph, ValueId value);

/// A sum of floats along the last axis, which it keeps.
struct RowMoment {
  enum class Kind { Sum, Squares, CentredSquares };

  Kind kind;
  ValueId rows;  ///< Before any widening.
};
std::optional<RowMoment> row_moment(const Graph& graph, ValueId value);

}  // namespace infer
