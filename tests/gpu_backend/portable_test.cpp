#include <gmock/gmock.h>

#include "gpu_backend/runtime/steps.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

// The suite Portable is small enough for Oclgrind, which tests/devices runs it under.

namespace infer {
namespace {

void expect_right(RandomGraph& random, const std::vector<Value>& outputs, Precision precision = Precision::F32) {
  const Graph graph = random.finish(outputs);
  expect_right_in_every_configuration(graph, random.inputs(), precision);
}

int64_t count_overwrites(const Graph& graph, bool shares_host_memory) {
  const Selector selector(
      {.local_memory_bytes = 1 << 15, .largest_work_group = 256, .shares_host_memory = shares_host_memory}, {});
  const Steps steps = generate_steps(run_passes(graph, selector, {}), selector);
  return std::ranges::count_if(steps.each_inference,
                               [](const Step& step) { return step.region.overwritten.has_value(); });
}

TEST(Portable, AConvolutionThatFillsNoTileOrBlock) {
  RandomGraph random(1);
  const Value sums = conv(random.input({2, 6, 5, 7}), random.weights({42, 3, 3, 2}, 18),
                          {.strides = {1, 2}, .pads = {1, 1}, .groups = 2}, {1, 0});
  expect_right(random, {maximum(random.input({1, 42, 5, 4}) - sums, 0)});
}

TEST(Portable, AFewRowsOfGreatDepth) {
  RandomGraph random(2);
  const Value single = matmul(random.input({1, 261}), random.weights({261, 19}, 261));
  const Value several = matmul(random.input({2, 8, 259}), transpose(random.input({2, 9, 259}, 0.1), {0, 2, 1}));
  expect_right(random, {single + random.constant({19}), several}, Precision::F16);
}

TEST(Portable, BytesOfBothSignsThatFillNoWord) {
  RandomGraph random(6);
  const Value image = requantized(random.input({1, 5, 3, 4}, 4));
  const Value rows = requantized(random.input({2, 35}, 2), {DataType::I8});
  expect_right(random, {to_bytes(quantized_conv(random, image, 9, 3), {DataType::I8}),
                        matmul(rows, quantized_weights(random, {35, 17}, 1))});
}

TEST(Portable, DepthwiseStripsAtBothEdges) {
  RandomGraph random(8);
  const Value sums = conv(random.input({2, 6, 2, 12}), random.weights({12, 1, 2, 3}, 6),
                          {.strides = {1, 2}, .pads = {0, 1}, .groups = 6}, {1, 1});
  expect_right(random, {sums + random.input({1, 12, 1, 6})});
}

TEST(Portable, AResultOverItsShortcut) {
  RandomGraph random(9);
  const Value image = random.input({1, 3, 3, 3});
  const Value shortcut = softmax(random.input({1, 9, 3, 3}), {1});
  const Graph graph = random.finish({softmax(maximum(shortcut - same_conv(random, image, 9, 1), 0), {1})});
  EXPECT_GE(count_overwrites(graph, true), 1);
  expect_right_in_every_configuration(graph, random.inputs(), Precision::F32);
}

TEST(Portable, GroupsTooNarrowForATile) {
  RandomGraph random(12);
  const Value sums =
      conv(random.input({1, 12, 2, 8}), random.weights({12, 4, 3, 3}, 36), {.pads = {1, 1}, .groups = 3}, {1, 1});
  expect_right(random, {sums + random.constant({12, 1, 1})});
}

TEST(Portable, TransposesThatFillNoPatch) {
  RandomGraph random(13);
  const Graph graph = random.finish(
      {transpose(random.input({2, 36, 34}), {0, 2, 1}) + 1, transpose(random.input({1, 11, 67}), {0, 2, 1})});
  EXPECT_THAT(configuration_names(graph, Precision::F32), testing::Contains("transposing"));
  expect_right_in_every_configuration(graph, random.inputs(), Precision::F32);
}

TEST(Portable, OneRowBesideMany) {
  RandomGraph random(1);
  const Value before = concat({exp(random.input({3, 1, 8})), random.input({3, 20, 8})}, 1);
  const Value after = concat({random.input({3, 23}), exp(random.input({3, 1}))}, 1);
  const Graph graph = random.finish({pad(before, {1, 2, 0}, {1, 2, 0}, 0.5) * 2, after * 2, mean(after, {1}, false)});
  expect_right_in_every_configuration(graph, random.inputs(), Precision::F32);
}

TEST(Portable, RowsOfAnyLength) {
  RandomGraph random(3);
  expect_right(random, {softmax(random.input({3, 67}), {1}), mean(random.input({2, 41, 3}), {1}, false)});
}

TEST(Product, SpansManyTilesEachWay) {
  RandomGraph random(4);
  expect_right(random, {matmul(random.input({211, 19}), random.weights({19, 275}, 19))});
}

// Large enough to overflow as halves, and small enough to vanish.
TEST(Product, OfHalvesHasTheRangeOfFloats) {
  RandomGraph random(10);
  const Value large = matmul(random.input({21, 37}, 1e4), random.constant({37, 19}, 1e4));
  const Value small = matmul(random.input({21, 37}, 2e-3), random.constant({37, 19}, 2e-3));
  expect_right(random, {large, small}, Precision::F16);
}

TEST(InPlace, OnlyAnInnerValueThatDiesIsOverwritten) {
  RandomGraph random(11);
  const auto layer = [&](Value x) { return same_conv(random, x, 8, 3); };
  const Value image = random.input({1, 8, 5, 5});
  const Value input_stays = image + layer(layer(image));
  const Value shortcut_dies = input_stays + layer(layer(input_stays));
  const Value is_convolved = shortcut_dies + layer(shortcut_dies);
  const Value is_read_later = is_convolved + layer(layer(is_convolved));
  const Value output = layer(concat({is_read_later, is_convolved}, 1));
  const Graph graph = random.finish({output, output + layer(layer(output))});

  EXPECT_EQ(count_overwrites(graph, true), 1);
  EXPECT_EQ(count_overwrites(graph, false), 0);
  expect_close(run_on_device(graph, random.inputs()), evaluate(graph, random.inputs()), Precision::F32);
}

}  // namespace
}  // namespace infer
