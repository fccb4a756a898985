#include "gpu_backend/runtime/memory_plan.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "graph/data/shape.hpp"

namespace infer {
namespace {

/// The requests in one arena, by offset.
using Arena = std::multimap<int64_t, MemoryRequest>;

int64_t lowest_free_offset(const Arena& arena, const MemoryRequest& request, int64_t alignment) {
  int64_t offset = 0;
  for (const auto& [start, other] : arena) {
    if (start >= offset + request.bytes) break;
    if (other.lifetime.low <= request.lifetime.high && request.lifetime.low <= other.lifetime.high) {
      offset = std::max(offset, round_up(start + other.bytes, alignment));
    }
  }
  return offset;
}

}  // namespace

MemoryPlan plan_memory(std::span<const MemoryRequest> requests, int64_t alignment, int64_t largest_arena) {
  // Largest first: small buffers then fill the gaps between large ones.
  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t which) { return requests[which].bytes; });

  MemoryPlan plan{.places = std::vector<MemoryPlan::Place>(requests.size())};
  std::vector<Arena> arenas;
  for (const size_t which : order) {
    const MemoryRequest& request = requests[which];
    auto& [arena, offset] = plan.places[which];
    for (; arena < std::ssize(arenas); ++arena) {
      offset = lowest_free_offset(arenas[arena], request, alignment);
      if (offset + request.bytes <= largest_arena) break;
    }
    if (arena == std::ssize(arenas)) {
      offset = 0;
      arenas.emplace_back();
      plan.arena_bytes.push_back(0);
    }
    arenas[arena].emplace(offset, request);
    plan.arena_bytes[arena] = std::max(plan.arena_bytes[arena], offset + request.bytes);
  }
  return plan;
}

}  // namespace infer
