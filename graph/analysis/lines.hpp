#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace infer {

/// The axis of a Scatter, a Cumulative or a Sort. Their elements depend on one another along it, so they are computed a
/// whole line at a time, in row order and never inside another kernel.
inline std::optional<int> line_axis(const Node& node) {
  if (const auto* scatter = node.as<Scatter>()) return scatter->axis;
  if (const auto* cumulative = node.as<Cumulative>()) return cumulative->axis;
  if (const auto* sort = node.as<Sort>()) return sort->axis;
  return std::nullopt;
}

}  // namespace infer
