#include "gpu_backend/runtime/memory_plan.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "graph/data/shape.hpp"

namespace infer {
namespace {

/// Each round of a search passes at least one live buffer. Thousands of those would make planning quadratic.
constexpr int kMostRounds = 64;

/// A set of bytes, as runs that do not touch.
class Runs {
 public:
  void add(int64_t start, int64_t end) {
    for (auto run = starts_.lower_bound(start); run != starts_.end() && run->second <= end; run = starts_.erase(run)) {
      start = std::min(start, run->second);
      end = std::max(end, run->first);
    }
    starts_.emplace(end, start);
  }

  /// The end of the first run that meets `bytes` bytes from `offset` on, or `offset` if none does.
  int64_t skip(int64_t offset, int64_t bytes) const {
    const auto run = starts_.upper_bound(offset);
    return run != starts_.end() && run->second < offset + bytes ? run->first : offset;
  }

  int64_t end() const { return starts_.empty() ? 0 : starts_.rbegin()->first; }

 private:
  std::map<int64_t, int64_t> starts_;  ///< By their ends.
};

/// The bytes that are in use at each step. It is a binary tree over the steps, so that a question takes about the same
/// time however many buffers have been placed.
class Arena {
 public:
  explicit Arena(int64_t last_step) : all_steps_{0, last_step} {}

  int64_t lowest_free_offset(const MemoryRequest& request) {
    std::vector<const Runs*> taken;
    visit(request.lifetime,
          [&](Span& span, bool is_inside) { taken.push_back(is_inside ? &span.ever : &span.always); });
    int64_t offset = 0;
    for (int round = 0; round < kMostRounds; ++round) {
      const int64_t before = offset;
      for (const Runs* runs : taken) offset = runs->skip(offset, request.bytes);
      if (offset == before) return offset;
    }
    for (const Runs* runs : taken) offset = std::max(offset, runs->end());
    return offset;
  }

  void take(Range lifetime, int64_t start, int64_t end) {
    visit(lifetime, [&](Span& span, bool is_inside) {
      span.ever.add(start, end);
      if (is_inside) span.always.add(start, end);
    });
  }

 private:
  /// A buffer is recorded in the widest spans that lie inside its lifetime, and in `ever` of those above them.
  struct Span {
    Runs always;
    Runs ever;
  };
  using Visitor = std::function<void(Span&, bool is_inside)>;

  void visit(Range lifetime, const Visitor& visitor) { visit(lifetime, visitor, all_steps_); }

  void visit(Range lifetime, const Visitor& visitor, Range steps) {
    if (steps.high < lifetime.low || lifetime.high < steps.low) return;
    const bool is_inside = lifetime.low <= steps.low && steps.high <= lifetime.high;
    visitor(spans_[steps], is_inside);
    if (is_inside) return;
    const int64_t middle = std::midpoint(steps.low, steps.high);
    visit(lifetime, visitor, {steps.low, middle});
    visit(lifetime, visitor, {middle + 1, steps.high});
  }

  Range all_steps_;
  std::map<Range, Span> spans_;
};

}  // namespace

MemoryPlan plan_memory(std::span<const MemoryRequest> requests, int64_t alignment, int64_t largest_arena) {
  // Largest first: small buffers then fill the gaps between large ones.
  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t which) { return requests[which].bytes; });

  MemoryPlan plan{.places = std::vector<MemoryPlan::Place>(requests.size())};
  int64_t last_step = 0;
  for (const MemoryRequest& request : requests) last_step = std::max(last_step, request.lifetime.high);
  std::vector<Arena> arenas;
  for (const size_t which : order) {
    const MemoryRequest& request = requests[which];
    auto& [arena, offset] = plan.places[which];
    for (; arena < std::ssize(arenas); ++arena) {
      offset = arenas[arena].lowest_free_offset(request);
      if (offset + request.bytes <= largest_arena) break;
    }
    if (arena == std::ssize(arenas)) {
      offset = 0;
      arenas.emplace_back(last_step);
      plan.arena_bytes.push_back(0);
    }
    arenas[arena].take(request.lifetime, offset, round_up(offset + request.bytes, alignment));
    plan.arena_bytes[arena] = std::max(plan.arena_bytes[arena], offset + request.bytes);
  }
  return plan;
}

}  // namespace infer
