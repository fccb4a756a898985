#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "fixture.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

using testing::ElementsAre;

TEST_F(Passes, BatchNormFoldsIntoWeightsAndOneBias) {
  const Value biased = pointwise(input({1, 4, 2, 2})) + constant({8, 1, 1});
  EXPECT_THAT(kernels(optimized({constant({8, 1, 1}) * biased + constant({8, 1, 1})})),
              ElementsAre("reorder", "conv add"));
}

TEST_F(Passes, ADepthwiseConvolutionGetsOneOutputForEachChannel) {
  const Graph graph = optimized({conv(input({1, 4, 5, 5}), constant({12, 1, 3, 3}), {.groups = 4})});
  const auto product = std::ranges::find_if(graph.nodes, &Node::is<Conv>);
  EXPECT_EQ(product->as<Conv>()->groups, 12);
}

TEST_F(Passes, AFactorThatVariesByPixelStaysInTheEpilogue) {
  EXPECT_THAT(kernels(optimized({pointwise(input({1, 4, 2, 8})) * constant({8})})),
              ElementsAre("reorder", "conv multiply"));
}

TEST_F(Passes, FactorsThatWouldSpoilHalvesStayOutOfTheWeights) {
  const Value x = input({1, 4, 2, 2});
  EXPECT_THAT(kernels(optimized({pointwise(x) * 1e-6, pointwise(x) * 0.01 * 0.01})),
              ElementsAre("reorder", "conv multiply", "conv multiply"));
}

TEST_F(Passes, RoundingByALargeTermStillRounds) {
  optimized({pointwise(input({1, 4, 2, 2})) * 8 + 0x1.8p23 + -0x1.8p23});
}

TEST_F(Passes, ScalesThatKeepAProductFiniteStayBeforeIt) {
  const auto large = [&] { return -(input({3, 8, 8}) * 1e20); };
  optimized({matmul(large() * 1e-20, large() * 1e-20)});
}

TEST_F(Passes, TheDeeperBranchTakesTheSumAndTheInputIsReorderedOnce) {
  const Value x = input({1, 4, 2, 2});
  const Value deep = maximum(pointwise(maximum(pointwise(x), 0)), 0);
  EXPECT_THAT(kernels(optimized({minimum(pointwise(x) - deep, 6)})),
              ElementsAre("reorder", "conv maximum", "conv", "conv maximum subtract minimum"));
}

TEST_F(Passes, AValueWithASecondReaderIsStillStored) {
  const Value shared = maximum(pointwise(input({1, 4, 2, 2})), 0);
  EXPECT_THAT(kernels(optimized({shared, exp(shared)})), ElementsAre("reorder", "conv maximum", "exp"));
}

TEST_F(Passes, AMapIsNotRepeatedForEachWindow) {
  const Value pooled = reduce(Function::Maximum, windows(exp(input({1, 2, 6})), {{3, 4}}, 0.0), {3}, false);
  EXPECT_THAT(kernels(optimized({pooled})), ElementsAre("exp", "view reduce_maximum"));
}

TEST_F(Passes, AMaskIsComputedBeforeItIsBroadcast) {
  const Value always = broadcast(less(constant({5, 1}), 2), {5, 1});
  const Value shown = map(Function::And, {broadcast(less(input({3, 1, 1, 5}), 0), {3, 1, 5, 5}), always});
  const Graph graph = optimized({input({3, 2, 5, 5}) + where(shown, constant({}), -9)});
  const auto where = std::ranges::find_if(graph.nodes, [](const Node& node) { return node.is(Function::Where); });
  EXPECT_EQ(Shape(where->shape), (Shape{3, 1, 1, 5}));
}

TEST_F(Passes, ALookupAtPositionsIsAView) {
  const Value table = input({9, 4});
  const Coordinates at = coordinates_of({3, 4});
  const Value rows = iota(table.builder(), {3, 1}, at[0]) + 2;
  EXPECT_THAT(kernels(optimized({exp(gather(table, {3, 4}, {std::nullopt, at[1]}, {rows}))})), ElementsAre("view exp"));
}

TEST_F(Passes, SoftmaxIsOneKernel) {
  EXPECT_THAT(kernels(optimized({softmax(input({3, 5}) * 2, {1})})),
              ElementsAre("multiply reduce_maximum subtract exp reduce_add divide"));
}

TEST_F(Passes, ANormThatExpandsItsStatisticIsOneKernel) {
  const Value x = input({3, 5});
  const Value length = sqrt(reduce(Function::Add, x * x, {1}, true));
  EXPECT_THAT(kernels(optimized({x / broadcast(length, x.shape())})), ElementsAre("multiply reduce_add sqrt divide"));
}

TEST_F(Passes, ANormOfEachHeadIsOneKernel) {
  const Value heads = reshape(matmul(input({3, 4}), constant({4, 10})), {3, 2, 5});
  EXPECT_THAT(kernels(optimized({heads / sqrt(reduce(Function::Add, heads * heads, {2}, true)) * constant({5})})),
              ElementsAre("matmul", "view multiply reduce_add sqrt divide multiply"));
}

TEST_F(Passes, ALookupAtEvenStepsIsAView) {
  const Value x = input({9, 2});
  const auto rows = [&](const Shape& places) {
    const Value indices = x.builder().constant(Tensor::of_integers({3, 1}, places));
    return gather(x, {3, 2}, {std::nullopt, Index::variable(1, 2)}, {indices});
  };
  EXPECT_THAT(kernels(optimized({rows({7, 4, 1}), rows({1, 4, 8})})), ElementsAre("view", "gather"));
}

TEST_F(Passes, AttentionIsOneKernelWithItsScaleAfterTheProduct) {
  const Value queries = input({2, 5, 4}) * 0.5;
  const Value logits = matmul(queries, transpose(input({2, 5, 4}), {0, 2, 1}) * 0.5);
  EXPECT_THAT(kernels(optimized({matmul(softmax(logits, {2}), input({2, 5, 4}))})),
              ElementsAre("reorder", "view reorder", "reorder",
                          "matmul multiply reduce_maximum subtract exp reduce_add divide matmul"));
}

TEST_F(Passes, AViewOfRowsLetsASumIntoTheEpilogue) {
  const Value x = input({2, 3, 4});
  const Value rows = matmul(reshape(transpose(x, {1, 0, 2}), {6, 4}), constant({4, 4})) + constant({4});
  EXPECT_THAT(kernels(optimized({transpose(reshape(rows, {3, 2, 4}), {1, 0, 2}) + x})), ElementsAre("matmul add add"));
}

TEST_F(Passes, AStemIsPackedIntoWholeBlocks) {
  const Graph graph =
      optimized({conv(input({2, 3, 11, 9}), constant({4, 3, 7, 7}), {.strides = {2, 2}, .pads = {3, 2}}, {3, 1})});
  EXPECT_THAT(kernels(graph), ElementsAre("view reorder", "view conv"));
  EXPECT_EQ(graph[graph[graph.outputs[0].value].inputs[1]].shape, (Shape{4, 48, 4, 1}));
}

TEST_F(Passes, PartialSumsAreAddedUpWithTheEpilogue) {
  const Value shortcut = pointwise(input({1, 4, 2, 2}));
  const Value narrow = conv(input({1, 4, 2, 2}), constant({24, 4, 1, 1}), {});
  EXPECT_THAT(kernels(optimized({maximum(pointwise(narrow) + shortcut, 0)}, {.disabled = {"merge-shortcuts"}})),
              ElementsAre("reorder", "conv", "reorder", "conv", "conv", "view reduce_add add maximum"));
}

TEST_F(Passes, ThePartsOfAMatrixProductAreItsBatches) {
  const Graph graph = optimized({maximum(matmul(input({2, 5, 24}), constant({24, 7})) + constant({7}), 0)});
  EXPECT_THAT(kernels(graph), ElementsAre("view matmul", "view reduce_add add maximum"));
}

TEST_F(Passes, WeightsAreReorderedAtLoad) {
  const Graph graph = optimized({pointwise(input({1, 4, 2, 2}))});
  const Node& weights = graph[graph[graph.outputs[0].value].inputs[1]];
  EXPECT_TRUE(weights.is<Reorder>() && weights.is_constant);
  EXPECT_EQ(weights.storage.layout, Layout::innermost(4, 0));
}

TEST_F(Passes, ALongChainIsCutToTheArgumentsThatAKernelMayHave) {
  Value sum = input({2});
  for (int term = 0; term < 200; ++term) sum = sum + input({2});
  for (const Region& region : regions_of(optimized({sum}))) EXPECT_LE(region.inputs.size() * 16 + 24, 1024);
}

TEST_F(Passes, WithoutFusionEachValueHasAKernel) {
  EXPECT_THAT(kernels(optimized({sqrt(exp(input({3})))}, {.disabled = {"fuse"}})), ElementsAre("exp", "sqrt"));
}

TEST_F(Passes, AnUnknownPassIsAUsageError) {
  EXPECT_THROW(optimized({input({1})}, {.disabled = {"fuze"}}), UsageError);
}

}  // namespace
}  // namespace infer
