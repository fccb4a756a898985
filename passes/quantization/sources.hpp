#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

// What the way in which a value is computed says about its elements.

namespace infer {

/// The operand of a max pooling, if that is what the value is.
std::optional<ValueId> max_pooled_from(const Graph& graph, ValueId value);

/// The value of which this one only picks elements, or zeros: the operand of a view or of a max pooling.
std::optional<ValueId> picked_from(const Graph& graph, ValueId value);

/// For each value, whether the way in which it is computed rules out a negative element.
std::vector<bool> never_negative_values(const Graph& graph);

}  // namespace infer
