#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "models.hpp"

namespace engine_tests {
namespace {

namespace fs = std::filesystem;

/// Each start is a new engine on the test's own cache.
class SavedPlans : public testing::Test {
 protected:
  SavedPlans() {
    options.cache_dir(folder);
    options.log([this](infer_severity /*severity*/, std::string_view message) {
      if (message == "optimising the graph") ++optimised_;
    });
    device_holder_.emplace(affine_model(), options);
  }
  ~SavedPlans() override { fs::remove_all(folder); }

  /// How often the passes have run since this was last asked.
  int new_plans() { return std::exchange(optimised_, 0); }

  Floats start(const infer::Model& model, const Floats& x) const {
    return floats_of(infer::Engine(model, options).run({vector_input("x", x)})["y"]);
  }

  const fs::path folder = fs::temp_directory_path() / ("infer-plans-" + std::to_string(std::random_device()()));
  infer::Options options;

 private:
  int optimised_ = 0;
  std::optional<infer::Engine> device_holder_;
};

TEST_F(SavedPlans, ServeTheirSizeClassInALaterEngine) {
  for (const auto& [size, made] : {std::pair(20, 1), {20, 0}, {128, 0}, {129, 1}, {17, 0}, {1000, 0}}) {
    EXPECT_EQ(start(affine_model(), counting(size)), affine(counting(size)));
    EXPECT_EQ(new_plans(), made) << size;
  }
}

TEST_F(SavedPlans, ServeEveryStageOfBranchesLoopsAndFoundSizes) {
  const infer::Model model = model_of(R"((float[n] x) => (float[k] y) <float zero = {0}, int64 rounds = {200},
                                                                      bool go = {1}> {
    sum = ReduceSum<keepdims = 0>(x)  is_positive = Greater(sum, zero)
    start = If<then_branch = same () => (float[n] a) { a = Relu(x) },
               else_branch = other () => (float[n] b) { b = Neg(x) }>(is_positive)
    last = Loop<body = step (int64 i, bool c, float[n] p) => (bool more, float[n] q) {
      more = Identity(c)  q = Add(p, x) }>(rounds, go, start)
    is_kept = Greater(last, zero)  y = Compress(last, is_kept) })");
  const Floats cold = start(model, counting(100, -9));
  EXPECT_EQ(cold.size(), 90);
  EXPECT_GE(new_plans(), 3);
  EXPECT_EQ(start(model, counting(100, -9)), cold);
  const Floats other = start(model, counting(110, -29));
  EXPECT_EQ(new_plans(), 0);
  ASSERT_EQ(other.size(), 80);
  EXPECT_EQ(other.back(), 201 * 80);
}

TEST_F(SavedPlans, AreNotTakenForOtherWeightsOrOptions) {
  // Enough weights to be known by their address while a model is open.
  const auto shifting = [](int last) {
    std::string weights;
    for (int which = 1; which < 20'000; ++which) weights += "0, ";
    return model_of("(float[20000] x) => (float[20000] y) <float[20000] w = {" + weights + std::to_string(last) +
                    "}> { y = Add(x, w) }");
  };
  const Floats zeros(20'000);
  for (const auto& [last, made] : {std::pair(1, 1), {2, 1}, {1, 0}}) {
    EXPECT_EQ(start(shifting(last), zeros).back(), last);
    EXPECT_EQ(new_plans(), made);
  }
  const auto plans_with = [&](const infer::Options& /*changed*/) {
    start(shifting(1), zeros);
    return new_plans();
  };
  EXPECT_EQ(plans_with(options.precision("f16")), 1);
  EXPECT_EQ(plans_with(options.keep_float("Add")), 1);
  EXPECT_EQ(plans_with(options.portable(true)), 1);
  EXPECT_EQ(plans_with(options), 0);
}

TEST_F(SavedPlans, AreMadeAgainWhenDamagedOrSwapped) {
  const Floats x = counting(5);
  start(affine_model(), x);
  const std::vector<fs::path> files(fs::directory_iterator(folder / "programs"), {});
  const auto expect_remade = [&] {
    new_plans();
    for (const int made : {1, 0}) {
      EXPECT_EQ(start(affine_model(), x), affine(x));
      EXPECT_EQ(new_plans(), made);
    }
  };
  for (const fs::path& file : files) {
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(-3, std::ios::end) << "bad";
  }
  expect_remade();
  for (size_t which = 1; which < files.size(); ++which) fs::rename(files[which], files[which - 1]);
  expect_remade();
}

}  // namespace
}  // namespace engine_tests
