#include <gmock/gmock.h>

#include <set>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "graph/builder/views.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

using enum DataType;

class FourBits : public testing::Test {
 protected:
  Value integers(DataType type, const Shape& shape, int64_t low, int64_t high) {
    return random_.builder().constant(
        Tensor::generate(type, shape, [&](int64_t) { return random_.between(low, high); }));
  }

  /// [blocks, columns] as [depth, columns].
  static Value spread(Value blocks, int64_t block, int64_t depth) {
    const Shape shape{depth, blocks.extent(1)};
    const Coordinates position = coordinates_of(shape);
    return view(blocks, shape, {.source = {position[0] / block, position[1]}});
  }

  Value scales(int64_t block, int64_t depth, int64_t columns) {
    return spread(random_.constant({ceil_div(depth, block), columns}, 0.02), block, depth);
  }

  /// [depth, columns], from two codes in each byte of a column.
  Value codes_from_bytes(int64_t depth, int64_t columns) {
    return codes_from(integers(U8, {columns, depth / 2}, 0, 255));
  }
  Value codes_from(Value table) {
    const int64_t columns = table.extent(0);
    const int64_t depth = table.extent(1) * 2;
    const Value bytes = reshape(table, {columns, depth / 2, 1});
    const Value shifts = random_.builder().constant(Tensor::of_integers({2}, {0, 4}).converted(U8));
    const Value codes = map(Function::And, {map(Function::ShiftRight, {bytes, shifts}), 15});
    return cast(transpose(reshape(codes, {columns, depth}), {1, 0}), F32);
  }

  /// Of the constants that an inference reads.
  static int64_t bytes_of_weights(const Graph& graph) {
    const Graph ready = run_passes(graph, Selector(test_device().info(), {}), {});
    int64_t bytes = 0;
    std::set<ValueId> seen;
    for (const Region& region : regions_of(ready)) {
      for (const ValueId input : region.inputs) {
        const bool is_weight = ready[input].is_constant && !ready[region.root].is_constant;
        if (is_weight && seen.insert(input).second) bytes += ready[input].stored_bytes();
      }
    }
    return bytes;
  }

  RandomGraph& random() { return random_; }

 private:
  RandomGraph random_{1};
};

TEST_F(FourBits, StayPackedInEveryConfiguration) {
  const Value weights = (codes_from_bytes(288, 61) - 8) * scales(32, 288, 61);
  const Graph graph = random().finish({matmul(random().input({1, 288}), weights) + random().constant({61})});
  EXPECT_EQ(bytes_of_weights(graph), 61 * (288 / 2 + 288 / 32 * 4 + 4));
  EXPECT_THAT(profiled_run(graph, random().inputs()).kernels, testing::ElementsAre(testing::StartsWith("dots")));
  expect_right_in_every_configuration(graph, random().inputs(), Precision::F32);
}

TEST_F(FourBits, OfEitherSignTakeAnyZeroPointsRowsAndDepth) {
  constexpr int64_t kDepth = 139;
  constexpr int64_t kColumns = 119;
  const auto zero_points = [&](Value blocks) { return spread(blocks, 16, kDepth); };
  const Value signed_weights = dequantize(integers(I4, {kDepth, kColumns}, -8, 7), scales(16, kDepth, kColumns),
                                          zero_points(integers(I4, {9, kColumns}, -8, 7)));
  const Value shifted = dequantize(integers(U4, {kDepth, kColumns}, 0, 15), scales(64, kDepth, kColumns),
                                   zero_points(random().constant({9, kColumns}, 7)));
  const Value by_column = dequantize(integers(I4, {kDepth, kColumns}, -8, 7), random().constant({kColumns}, 0.02), {});
  const Graph graph = random().finish({matmul(random().input({3, kDepth}), signed_weights) * 0.5,
                                       matmul(random().input({2, 4, kDepth}), shifted),
                                       matmul(random().input({9, kDepth}), by_column)});
  EXPECT_LT(bytes_of_weights(graph), 3 * kDepth * kColumns);
  expect_close(run_on_device(graph, random().inputs()), evaluate(graph, random().inputs()), Precision::F32);
}

TEST_F(FourBits, AreMultipliedByTiles) {
  if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  const Value weights = (codes_from_bytes(288, 61) - 8) * scales(32, 288, 61);
  const auto deep = [&](int64_t depth) {
    return matmul(random().input({1, depth}), dequantize(integers(I4, {depth, 45}, -8, 7), scales(64, depth, 45),
                                                         spread(integers(I4, {depth / 64, 45}, -8, 7), 64, depth)));
  };
  const Graph graph = random().finish({matmul(random().input({5, 288}), weights), deep(8192), deep(12288)});
  const DeviceRun run = profiled_run(graph, random().inputs(), {.precision = Precision::F16});
  // Only Hopper's local memory holds the scales of the deepest.
  EXPECT_EQ(std::ranges::count(run.kernels, "tiles dots"), has_tensor_cores_for("wgmma") ? 3 : 2);
  expect_close(run.outputs, evaluate(graph, random().inputs()), Precision::F16);
}

TEST_F(FourBits, OfATableStayPacked) {
  const Value rows = random().input(Tensor::of_integers({3, 1}, {127, 0, 5}));
  const auto looked_up = [&](Value table) {
    return cast(gather(table, {3, 128}, {std::nullopt, Index::variable(1, 128)}, {rows}), F32);
  };
  const Value dequantized = transpose((codes_from_bytes(128, 128) - 8) * scales(32, 128, 128), {1, 0});
  const Graph graph = random().finish({looked_up(integers(I4, {128, 128}, -8, 7)), looked_up(dequantized)});
  EXPECT_EQ(bytes_of_weights(graph), 128 * (64 + 64 + 16));
  expect_close(run_on_device(graph, random().inputs()), evaluate(graph, random().inputs()), Precision::F32);
}

TEST_F(FourBits, OfATiedEmbeddingAreStoredOnce) {
  const Value table = integers(U8, {150, 64}, 0, 255);
  const Value tokens = random().input(Tensor::of_integers({2, 1}, {149, 3}));
  const Value embedded = cast(gather(table, {2, 64}, {std::nullopt, Index::variable(1, 64)}, {tokens}), F32);
  const Graph graph = random().finish({matmul(concat({embedded, embedded}, 1), (codes_from(table) - 8) * 0.01)});
  EXPECT_EQ(bytes_of_weights(graph), 150 * 64);
  expect_close(run_on_device(graph, random().inputs()), evaluate(graph, random().inputs()), Precision::F32);
}

}  // namespace
}  // namespace infer
