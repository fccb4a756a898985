#include <gtest/gtest.h>

#include "graph/builder/expressions.hpp"

namespace infer {
namespace {

TEST(Folding, LeavesLongWorkToTheDevice) {
  Builder builder;
  const auto ones = [&](const Shape& shape) {
    return builder.constant(Tensor::generate(DataType::F32, shape, [](int64_t) { return 1.0; }));
  };
  // Small as its tensors are, this takes 2^25 steps.
  EXPECT_TRUE(conv(ones({1, 1, 8191}), ones({1, 1, 4096}), {}, {4096}).node().is<Conv>());
  EXPECT_TRUE(conv(ones({1, 1, 80}), ones({1, 1, 4}), {}).node().is<Constant>());
}

}  // namespace
}  // namespace infer
