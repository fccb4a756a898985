#include "gpu_backend/runtime/memory_plan.hpp"

#include <gtest/gtest.h>

#include <array>

#include "harness.hpp"

namespace infer {
namespace {

TEST(MemoryPlan, AChainNeedsTwoBuffers) {
  const std::array requests{MemoryRequest{100, {0, 1}}, MemoryRequest{100, {1, 2}}, MemoryRequest{100, {2, 3}},
                            MemoryRequest{100, {3, 4}}};
  EXPECT_EQ(plan_memory(requests, 64, 1000).arena_bytes, std::vector<int64_t>{228});
}

TEST(MemoryPlan, ASmallBufferFillsTheLowestGap) {
  const std::array requests{MemoryRequest{300, {0, 1}}, MemoryRequest{200, {1, 9}}, MemoryRequest{100, {4, 5}},
                            MemoryRequest{100, {5, 7}}, MemoryRequest{100, {0, 5}}};
  std::vector<int64_t> offsets;
  for (const auto& place : plan_memory(requests, 100, 1000).places) offsets.push_back(place.offset);
  EXPECT_EQ(offsets, (std::vector<int64_t>{0, 300, 0, 100, 500}));
}

TEST(MemoryPlan, LiveBuffersNeverShareBytes) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    RandomGraph random(seed);
    // With so many at once, searches are cut short.
    const bool is_crowded = seed == 0;
    const int64_t largest_arena = is_crowded ? 1'000'000 : 2000;
    std::vector<MemoryRequest> requests(is_crowded ? 1500 : 30);
    for (auto& [bytes, lifetime] : requests) {
      bytes = random.between(1, 1000);
      lifetime.low = random.between(0, 20);
      lifetime.high = lifetime.low + random.between(0, is_crowded ? 20 : 6);
    }
    const MemoryPlan plan = plan_memory(requests, 64, largest_arena);
    for (size_t one = 0; one < requests.size(); ++one) {
      const auto [arena, offset] = plan.places[one];
      ASSERT_EQ(offset % 64, 0);
      ASSERT_LE(offset + requests[one].bytes, std::min<int64_t>(plan.arena_bytes[arena], largest_arena));
      for (size_t other = 0; other < one; ++other) {
        const bool meet_in_time = requests[one].lifetime.low <= requests[other].lifetime.high &&
                                  requests[other].lifetime.low <= requests[one].lifetime.high;
        const bool meet_in_space = arena == plan.places[other].arena &&
                                   offset < plan.places[other].offset + requests[other].bytes &&
                                   plan.places[other].offset < offset + requests[one].bytes;
        ASSERT_FALSE(meet_in_time && meet_in_space) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace infer
