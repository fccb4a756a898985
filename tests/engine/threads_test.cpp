#include <gtest/gtest.h>

#include <thread>

#include "models.hpp"

namespace engine_tests {
namespace {

/// More than the device has queues.
void on_six_threads(const std::function<void(int thread)>& work) {
  std::vector<std::jthread> threads;
  while (threads.size() < 6) threads.emplace_back(work, static_cast<int>(threads.size()));
}

TEST(Threads, ShareOneBuild) {
  std::atomic<int> builds = 0;
  const infer::Engine engine(affine_model(), counting_builds(builds));
  on_six_threads([&](int thread) {
    for (int run = 0; run < 20; ++run) {
      const Floats x = counting(20'000, static_cast<float>(100 * thread + run));
      EXPECT_EQ(floats_of(engine.run({vector_input("x", x)})["y"]), affine(x));
    }
  });
  EXPECT_EQ(builds, 1);
}

TEST(Threads, TakeTheirOwnShapesAndBranches) {
  const infer::Engine engine(model_of(R"((float[n] x) => (float[n] y) <float zero = {0}> {
    twice = Add(x, x)  least = ReduceMin<keepdims = 0>(twice)  is_low = Less(least, zero)
    y = If<then_branch = low () => (float[n] a) { a = Neg(twice) },
           else_branch = high () => (float[n] b) { b = Add(twice, x) }>(is_low) })"));
  on_six_threads([&](int thread) {
    for (int run = 0; run < 12; ++run) {
      const bool is_low = (thread + run) % 2 == 0;
      const Floats x = counting(run % 3 == 0 ? 101 : 103, is_low ? -1 : static_cast<float>(thread));
      EXPECT_EQ(floats_of(engine.run({vector_input("x", x)})["y"]).back(), x.back() * (is_low ? -2 : 3));
    }
  });
}

TEST(Threads, KeepTheirStreamsAndStringsApart) {
  const infer::Engine engine(accumulator_model());
  const infer::Model strings = model_of("(string[1] x) => (string[2] y) { y = Concat<axis = 0>(x, x) }");
  on_six_threads([&](int thread) {
    const infer::Engine own(strings);
    infer::Stream stream = engine.stream({{"total", "sum"}});
    const Floats x = counting(5, static_cast<float>(thread));
    for (int run = 1; run <= 12; ++run) {
      EXPECT_EQ(floats_of(stream.run({vector_input("x", x)})["twice"]).front(), 2 * run * thread);
      const std::string text = std::to_string(run + thread);
      const infer_string word{text.data(), text.size()};
      const infer::Result result = own.run({{"x", &word, {1}}});
      EXPECT_EQ(std::string(result["y"].data<infer_string>()->data, text.size()), text);
    }
  });
}

}  // namespace
}  // namespace engine_tests
