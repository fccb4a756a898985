#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace infer {

/// A layer norm or an RMS norm: (rows, perhaps centred) * factor * gain + shift, or the same with a division by the
/// factor.
struct Norm {
  ValueId rows;
  bool centres;
  Function scaling;
  ValueId factor;
  ValueId standardized;  ///< The floats before the gain.
  std::optional<ValueId> gain;
  std::optional<ValueId> shift;
};

/// For a stored value whose region takes no sums but the `row_moment`s of those rows.
std::optional<Norm> match_norm(const Graph& graph, ValueId root);

/// Whether it is a constant with an element for each column of `rows`.
bool is_row_vector(const Node& vector, const Node& rows);

}  // namespace infer
