#pragma once

#include <optional>

#include "graph/graph.hpp"

// The sums that a norm takes of its operand.

namespace infer {

/// Whether it is a sum of floats along the last axis, which it keeps.
bool sums_along_rows(const Node& node);

/// For x - sum(x) / count, that sum. `count` is any scalar.
std::optional<ValueId> sum_that_centres(const Graph& graph, ValueId centred);

/// For sum((x - sum(x) / count)^2), the inner sum.
std::optional<ValueId> sum_before_squares(const Graph& graph, ValueId squares);

/// Whether it is x less the mean of each of its rows.
bool is_centred_row(const Graph& graph, ValueId centred);

/// The value itself, or the halves that it is the floats of.
ValueId before_widening(const Graph& graph, ValueId value);

/// What a sum along rows adds up.
struct RowMoment {
  enum class Kind { Sum, Squares, CentredSquares };

  Kind kind;
  ValueId rows;  ///< Before any widening.
};
std::optional<RowMoment> row_moment(const Graph& graph, ValueId value);

}  // namespace infer
