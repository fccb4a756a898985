#pragma once

#include <span>
#include <vector>

#include "passes/layouts/demands.hpp"

namespace infer {

/// The layouts worth weighing for a region's root, likeliest first: those that strict readers can take, the one in
/// which its product writes or its input lies, and one with each axis innermost.
///
/// `demands` are those that read the root, whose layout is tried out in `graph` and then restored.
std::vector<Layout> candidate_layouts(Graph& graph, const Region& region, std::span<const Demand* const> demands,
                                      const Target& target);

}  // namespace infer
