#pragma once

#include <span>
#include <vector>

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/tiles/machine/records.hpp"

namespace infer {

/// A layer's way through a large operand that no inference writes, such as its weights or a decoder's cache.
struct StreamPlan {
  Access access;
  int pointer;  ///< Its place among the layer's.
  int element_bytes;
};

/// Of those accesses, the ones to the largest such operands, as many as a tile has room for.
std::vector<StreamPlan> plan_streams(const Graph& graph, const Region& region, std::span<const Access> accesses);

/// Those of a tile with these ranges of the variables.
records::Streams streams_of(std::span<const StreamPlan> plans, SymbolValues values, std::span<const Range> variables);

}  // namespace infer
