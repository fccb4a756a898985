#include "fixture.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

class WholeVectors : public PretendTarget {
  int64_t head_multiple(const Graph& /*graph*/, const Attention& /*attention*/) const override { return 8; }
};

class Heads : public Passes {
 protected:
  Value linear(Value x, int64_t columns) {
    return matmul(x, constant({x.extent(-1), columns}) * 0.3) + constant({columns});
  }
  /// Three heads, from the columns of five tokens.
  static Value heads_of(Value columns) { return transpose(reshape(columns, {5, 3, columns.extent(1) / 3}), {1, 0, 2}); }
  static Value attended(Value queries, Value keys, Value values) {
    return matmul(softmax(matmul(queries, transposed(keys)), {2}), values);
  }
  static Value joined(Value heads) { return reshape(transpose(heads, {1, 0, 2}), {5, heads.size() / 5}); }

  /// Checks the features of the queries and the values.
  Graph padded(const std::vector<Value>& outputs, int64_t depth, int64_t width) {
    Graph graph = optimized(outputs, {}, WholeVectors());
    std::vector<Shape> features;
    for (ValueId value = 0; value < graph.size(); ++value) {
      if (const std::optional<Attention> attention = match_attention(graph, value))
        features.push_back({graph[graph[attention->scores].inputs[0]].shape.back(), graph[value].shape.back()});
    }
    EXPECT_THAT(features, testing::ElementsAre(Shape{depth, width}));
    return graph;
  }
  static std::ptrdiff_t paddings_in_each_run(const Graph& graph) {
    return std::ranges::count_if(graph.nodes, [](const Node& node) {
      return !node.is_constant && node.is<View>() && !node.as<View>()->condition.empty();
    });
  }
};

TEST_F(Heads, TakeTheirZerosFromTheWeightsAroundThem) {
  const Value all = linear(input({5, 8}), 90);
  const auto part = [&](int64_t which) { return heads_of(slice(all, 1, which * 30, 30)); };
  const Graph graph = padded({linear(joined(attended(part(0), part(1), part(2))), 4)}, 16, 16);
  EXPECT_EQ(paddings_in_each_run(graph), 0);
  EXPECT_EQ(std::ranges::count_if(graph.nodes, &Node::is_product), 4);
  EXPECT_EQ(graph[graph[graph[graph.outputs[0].value].inputs[0]].inputs[0]].shape.back(), 48);
}

TEST_F(Heads, OfValuesMayHaveAnotherSize) {
  const Value x = input({5, 8});
  const Value mixed = attended(heads_of(linear(x, 9)), heads_of(linear(x, 9)), heads_of(linear(x, 33)));
  EXPECT_EQ(paddings_in_each_run(padded({linear(joined(mixed), 4)}, 8, 16)), 0);
}

TEST_F(Heads, FromElsewhereAreCopiedWithZeros) {
  const Value queries = maximum(heads_of(linear(input({5, 8}), 18)), 0);
  EXPECT_EQ(paddings_in_each_run(padded({attended(queries, input({3, 7, 6}), input({3, 7, 6}))}, 8, 8)), 3);
}

TEST_F(Heads, LeaveALayerThatOthersReadAsItIs) {
  const Value columns = linear(input({5, 8}), 18);
  const Value heads = heads_of(columns);
  EXPECT_THAT(kernels(padded({attended(heads, heads, heads), columns}, 8, 8)),
              testing::Contains("matmul add").Times(1));
}

TEST_F(Heads, WhoseFeaturesAreInterleavedStayRight) {
  const auto heads = [&] { return transpose(reshape(linear(input({5, 8}), 18), {5, 6, 3}), {2, 0, 1}); };
  const Value mixed = attended(heads(), heads(), heads());
  EXPECT_EQ(paddings_in_each_run(padded({linear(reshape(transpose(mixed, {1, 2, 0}), {5, 18}), 4)}, 8, 8)), 3);
}

TEST_F(Heads, ThatAreTheScoresOfAnotherAttentionStayRight) {
  const Value mixed = attended(input({3, 5, 6}), input({3, 7, 6}), input({3, 7, 6}));
  const Graph graph =
      optimized({matmul(softmax(mixed, {2}), input({3, 6, 4})), linear(joined(mixed), 4)}, {}, WholeVectors());
  EXPECT_EQ(paddings_in_each_run(graph), 3);
}

TEST_F(Heads, ThatAreWrittenTransposedAreOneKernel) {
  const Value shares = softmax(matmul(transposed(input({3, 8, 5}) * 0.5), input({3, 8, 7})), {2});
  EXPECT_THAT(kernels(padded({matmul(input({3, 8, 7}), transposed(shares))}, 8, 8)),
              testing::Contains("matmul multiply reduce_maximum subtract exp reduce_add divide matmul"));
}

}  // namespace
}  // namespace infer
