#pragma once

#include "graph/operation.hpp"

namespace infer {

/// Roughly how many times larger an index expression gets by passing through the view; at least 1. Along a chain of
/// views these multiply, so a few dozen reshapes and transposes could otherwise fill any memory.
int64_t growth_through(const View& view);

/// The most that a chain may grow before it is cut. Those of real models stay far below it.
constexpr int64_t kMostGrowth = 512;

}  // namespace infer
