#include <random>

#include "fixture.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

class SkipUnread : public Passes {
 protected:
  Value linear(Value x) { return matmul(x, constant({x.extent(-1), 8}) * 0.25) + constant({8}); }
  static Value norm(Value x) { return x / sqrt(mean(x * x, {2}, true) + 1e-5); }

  /// With two heads, and a bias for each pair of tokens.
  Value encoder_layer(Value x) {
    const Value y = norm(x);
    const auto heads = [&] { return transpose(reshape(linear(y), {3, 6, 2, 4}), {0, 2, 1, 3}); };
    const Value queries = heads();
    const Value scores = matmul(queries, transpose(heads(), {0, 1, 3, 2})) + constant({6, 6});
    const Value sum = x + linear(reshape(transpose(matmul(softmax(scores, {3}), heads()), {0, 2, 1, 3}), {3, 6, 8}));
    return sum + linear(maximum(linear(norm(sum)), 0));
  }

  /// The rows of each product, in order.
  std::vector<int64_t> rows_computed(const std::vector<Value>& outputs, const std::vector<std::string>& disabled = {}) {
    std::vector<int64_t> rows;
    for (const Node& node : optimized(outputs, {.disabled = disabled, .stop_after = "skip-unread"}).nodes) {
      if (node.is<MatMul>()) rows.push_back(node.shape.end()[-2]);
    }
    return rows;
  }
};

TEST_F(SkipUnread, LeavesOnlyTheKeysAndValuesOfALastLayerWhole) {
  const Value last = norm(encoder_layer(encoder_layer(input({3, 6, 8}))));
  EXPECT_THAT(rows_computed({slice(last, 1, 5, 1)}),
              testing::ElementsAre(6, 6, 6, 6, 6, 6, 6, 6, 1, 6, 1, 6, 1, 1, 1, 1));
}

TEST_F(SkipUnread, ComputesWhatAnyReaderNeeds) {
  const Value x = linear(input({2, 12, 8}));
  const Value y = linear(x);
  EXPECT_THAT(rows_computed({slice(y, 1, 3, 1), slice(y, 1, 5, 1), slice(x, 1, 1, 2)}), testing::ElementsAre(5, 3));
}

TEST_F(SkipUnread, LeavesAnOutputAndMostOfAnAxisWhole) {
  const Value x = linear(input({2, 12, 8}));
  EXPECT_THAT(rows_computed({x, slice(x, 1, 0, 1), slice(linear(x), 1, 1, 11)}), testing::ElementsAre(12, 12));
}

class SeededReads : public SkipUnread, public testing::WithParamInterface<int> {
 protected:
  int below(int64_t end) { return std::uniform_int_distribution(0, static_cast<int>(end) - 1)(random_); }

  /// Of the shape [4, 6, 8], as its operands are.
  Value step(Value x, Value other) {
    const int axis = below(3);
    const int64_t extent = x.extent(axis);
    Extents before(3);
    Extents after(3);
    after[axis] = -(before[axis] = below(5) - 2);
    switch (below(8)) {
      case 0: return x + other;
      case 1: return x * mean(other, {axis}, true);
      case 2: return x + mean(other, {0}, false);
      case 3: return pad(x, before, after, 0.5);
      case 4: return slice(x, axis, extent - 1, extent, -1);
      case 5: return concat({slice(x, axis, 1, extent - 1), slice(other, axis, 0, 1)}, axis);
      case 6: return reshape(linear(reshape(transpose(x, {1, 0, 2}), {24, 8})), {4, 6, 8});
      default: return matmul(matmul(x, transpose(other, {0, 2, 1})) * 0.125, other) * 0.125;
    }
  }

 private:
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(SeededReads, KeepTheirValues) {
  std::vector values{input({4, 6, 8})};
  while (values.size() < 7) values.push_back(linear(step(values.back(), values[below(std::ssize(values))])));
  Value read = values.back();
  for (const int axis : {0, 1}) read = slice(read, axis, below(3), 1 + below(2));
  EXPECT_LE(rows_computed({read}, {"move-views"}).back(), 2);
}

INSTANTIATE_TEST_SUITE_P(From, SeededReads, testing::Range(0, 60));

}  // namespace
}  // namespace infer
