#include <gtest/gtest.h>
#include <malloc.h>

#include "models.hpp"

namespace engine_tests {
namespace {

/// What `count` calls add to the heap, once as many have warmed it. A CPU device's buffers are there too.
int64_t growth_over(int count, const std::function<void()>& action) {
  const auto bytes_after = [&] {
    for (int call = 0; call < count; ++call) action();
    return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  const int64_t warm = bytes_after();
  return bytes_after() - warm;
}

TEST(Growth, AThousandEnginesLeaveNothing) {
  constexpr int kEngines = 500;
  // This keeps the device open, which takes long.
  const infer::Engine first(affine_model());
  const Floats x = counting(20'000);
  const auto open_and_run = [&] {
    EXPECT_EQ(floats_of(infer::Engine(affine_model()).run({vector_input("x", x)})["y"]).back(), 39'999);
  };
  EXPECT_LT(growth_over(kEngines, open_and_run), kEngines * 64);
}

TEST(Growth, ReopeningTheDeviceLeavesNothing) {
  constexpr int kOpenings = 25;
  const Floats x = counting(20'000);
  const auto open_and_run = [&] {
    EXPECT_EQ(floats_of(infer::Engine(affine_model()).run({vector_input("x", x)})["y"]).back(), 39'999);
  };
  EXPECT_LT(growth_over(kOpenings, open_and_run), kOpenings * 1000);
}

TEST(Growth, StringsAreFreed) {
  constexpr int kRuns = 500;
  const infer::Engine engine(model_of("(string[1] x) => (string[2] y) { y = Concat<axis = 0>(x, x) }"));
  int number = 0;
  const auto run = [&] {
    const std::string text = std::string(1000, 'a') + std::to_string(number++);
    const infer_string x{text.data(), text.size()};
    const infer::Result result = engine.run({{"x", &x, {1}}});
    const infer_string y = result["y"].data<infer_string>()[1];
    EXPECT_EQ(std::string_view(y.data, y.size), text);
  };
  EXPECT_LT(growth_over(kRuns, run), kRuns * 64);
}

}  // namespace
}  // namespace engine_tests
