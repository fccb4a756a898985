#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/index/index.hpp"

namespace infer {

struct MemoryRequest {
  int64_t bytes;
  Range lifetime;  ///< In steps of the plan.
};

struct MemoryPlan {
  struct Place {
    int arena;
    int64_t offset;
  };
  std::vector<Place> places;  ///< One for each request.
  std::vector<int64_t> arena_bytes;
};

/// Packs requests into arenas so that no two with overlapping lifetimes share a byte. From the largest request to the
/// smallest, each takes the lowest aligned offset that is free, in the first arena that it does not grow past
/// `largest_arena`. A request that is larger than that by itself gets an arena of its own. Among very many live
/// requests, one that finds no early gap goes above them all.
MemoryPlan plan_memory(std::span<const MemoryRequest> requests, int64_t alignment, int64_t largest_arena);

}  // namespace infer
