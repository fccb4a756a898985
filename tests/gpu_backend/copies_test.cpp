#include <gtest/gtest.h>

#include <future>

#include "graph/builder/expressions.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

TEST(Copies, LargeInputsGoThroughPinnedMemoryInPieces) {
  // As a GPU with memory of its own would.
  DeviceInfo info = test_device().info();
  info.shares_host_memory = false;
  const Device device(info, std::nullopt);
  constexpr int64_t kCount = 1'000'003;
  RandomGraph random(0);
  const Graph graph = random.finish({-random.input({kCount})});
  const Selector selector(info, {});
  const Executable executable(device, selector, run_passes(graph, selector, {}));
  const auto negates_twice = [&](const Tensor& input) {
    // The second input is a result, and so in pinned memory already.
    const std::vector<Tensor> once = executable.run(std::vector{input});
    return once[0].at(kCount - 1) == Scalar(-to_double(input.at(kCount - 1))) && executable.run(once)[0] == input;
  };
  std::vector<std::future<bool>> threads;
  while (threads.size() < 3) threads.push_back(std::async(std::launch::async, negates_twice, random.tensor({kCount})));
  for (std::future<bool>& thread : threads) EXPECT_TRUE(thread.get());
}

TEST(Copies, PinnedBlocksAreUsedAgain) {
  const std::byte* first = test_device().allocate_for_copies(3'000'000).get();
  const std::shared_ptr<std::byte> second = test_device().allocate_for_copies(3'100'000);
  EXPECT_EQ(second.get(), first);
  EXPECT_NE(test_device().allocate_for_copies(3'000'000).get(), first);
}

}  // namespace
}  // namespace infer
