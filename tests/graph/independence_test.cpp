#include "graph/analysis/independence.hpp"

#include <gtest/gtest.h>

#include <functional>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

/// Of a function of [samples, 4, 6] whose result has the samples first.
Independence verdict_on(const std::function<Value(Value)>& function) {
  const auto graph_for = [&](int64_t samples) {
    Builder builder;
    builder.output("y", function(builder.input("x", DataType::F32, {samples, 4, 6})));
    return std::move(builder).finish();
  };
  return independence_of(graph_for(3), 3, graph_for(1), {{0}, {0}});
}

Value counting(Value like, const Shape& shape) {
  return like.builder().constant(Tensor::generate(DataType::F32, shape, [](int64_t offset) { return offset; }));
}

TEST(Independence, FollowsSamplesThroughAttentionWithMergedHeads) {
  EXPECT_EQ(Independence::Proven, verdict_on([](Value x) {
              const int64_t samples = x.extent(0);
              const Value tokens = concat({broadcast(counting(x, {1, 1, 6}), {samples, 1, 6}), x}, 1);
              const Value rows = matmul(reshape(transpose(tokens, {1, 0, 2}), {5 * samples, 6}), counting(x, {6, 6}));
              const Value heads = transpose(reshape(rows, {5, samples * 2, 3}), {1, 0, 2});
              const Value mixed = matmul(softmax(matmul(heads, transpose(heads, {0, 2, 1})), {2}), heads);
              return reshape(mixed, {samples, 30});
            }));
}

TEST(Independence, FollowsSamplesThroughConvolutionsAndLookups) {
  EXPECT_EQ(Independence::Proven, verdict_on([](Value x) {
              const Value order = sorted_order(conv(x, counting(x, {2, 4, 3}), {}), 2);
              return gather(counting(x, {9}), order.shape(), {std::nullopt}, {order});
            }));
}

TEST(Independence, RefutesWhatCombinesSamplesOrCountsThem) {
  const std::vector<std::function<Value(Value)>> functions{
      [](Value x) { return x / reduce(Function::Maximum, x, {0, 1, 2}, true); },
      [](Value x) { return cumulative(Function::Add, x, 0); },
      [](Value x) { return x / x.extent(0); },
      [](Value x) {
        const Value rows = reshape(x, {x.extent(0), 24});
        return matmul(matmul(rows, transpose(rows, {1, 0})), rows);
      },
  };
  for (const auto& function : functions) EXPECT_EQ(Independence::Refuted, verdict_on(function));
}

TEST(Independence, ProvesNothingWhereASamplesPlaceMatters) {
  const std::vector<std::function<Value(Value)>> functions{
      [](Value x) { return slice(x, 0, x.extent(0) - 1, x.extent(0), -1); },
      [](Value x) { return x + slice(x, 0, 0, 1); },
      [](Value x) { return x + counting(x, {x.extent(0), 1, 1}); },
      [](Value x) { return pad(x, {1, 0, 0}, {-1, 0, 0}, 0.0); },
      [](Value x) { return reshape(transpose(x, {1, 0, 2}), x.shape()); },
  };
  for (const auto& function : functions) EXPECT_NE(Independence::Proven, verdict_on(function));
}

}  // namespace
}  // namespace infer
