#include <gtest/gtest.h>
#include <malloc.h>

#include "graph/builder/expressions.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

/// A CPU device's buffers and events are among them.
int64_t allocated_bytes() { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); }

TEST(SteadyState, InferencesKeepTheirBitsAndLeaveNothingBehind) {
  RandomGraph random(0);
  const Graph graph = random.finish({softmax(matmul(random.input({4, 64}), random.weights({64, 8}, 64)), {1})});
  const Selector selector(test_device().info(), {});
  Executable executable(test_device(), selector, run_passes(graph, selector, {}), {});
  const std::vector<Tensor> first = executable.run(random.inputs());
  constexpr int kRuns = 2000;
  const auto bytes_after_runs = [&] {
    for (int run = 0; run < kRuns; ++run) EXPECT_TRUE(executable.run(random.inputs()) == first);
    return allocated_bytes();
  };
  const int64_t warm = bytes_after_runs();
  // The smallest allocation takes 32 bytes.
  EXPECT_LT(bytes_after_runs() - warm, kRuns * 16);
}

}  // namespace
}  // namespace infer
