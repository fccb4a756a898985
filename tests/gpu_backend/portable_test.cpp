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

class ForcedLayout : public testing::TestWithParam<const char*> {};

// No count here is a multiple of a block, and the padding holds NaNs, which not even a zero weight would hide.
TEST_P(ForcedLayout, LeaksNoPadding) {
  RandomGraph random(5);
  const Value first = maximum(conv(random.input({5, 3, 4, 3}), random.weights({24, 3, 1, 1}, 3), {}), 0);
  const Value depthwise = conv(first, random.weights({24, 1, 3, 3}, 9), {.pads = {1, 1}, .groups = 24}, {1, 1});
  const Value second = conv(depthwise + first, random.weights({35, 24, 2, 1}, 48), {.spreads = {2, 1}});
  const Value third = conv(concat({second, second * 2}, 1), random.weights({9, 70, 1, 1}, 70), {});
  const auto dense = [&](Value x) { return matmul(x, random.weights({x.extent(1), 19}, x.extent(1))); };
  const Graph graph = random.finish({exp(dense(dense(mean(third, {2, 3}, false)))), softmax(second, {1})});

  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  for (const Precision precision : {Precision::F32, Precision::F16}) {
    const RunOptions options{.precision = precision, .kernels = {.layout = NamedLayout(GetParam())}};
    expect_close(run_on_device(graph, random.inputs(), options), expected, precision);
  }
}

TEST_P(ForcedLayout, HoldsBytes) {
  RandomGraph random(7);
  const Value first = requantized(quantized_conv(random, requantized(random.input({5, 3, 4, 3}, 4)), 24, 1));
  const Value depthwise = requantized(quantized_conv(random, first, 24, 3, 1, 24) + first);
  const auto dense = [&](Value x) { return matmul(x, quantized_weights(random, {x.extent(1), 19}, 1)); };
  const Value rows = requantized(dense(requantized(random.input({5, 7}, 2))));
  const Graph graph = random.finish({to_bytes(quantized_conv(random, depthwise, 35, 3)), to_bytes(dense(rows))});
  EXPECT_TRUE(run_on_device(graph, random.inputs(), {.kernels = {.layout = NamedLayout(GetParam())}}) ==
              evaluate(graph, random.inputs()));
}

INSTANTIATE_TEST_SUITE_P(Named, ForcedLayout,
                         testing::Values("bfyx", "byxf", "yxfb", "b_fs_yx_fsv4", "b_fs_yx_fsv16", "b_fs_yx_fsv32",
                                         "fs_bs_yx_bsv4_fsv32", "os_iyx_osv16", "os_iyx_osv16_rotate_180",
                                         "os_is_yx_osv16_isv4", "os_i_osv16", "bs_f_bsv16"),
                         [](const auto& layout) { return std::string(layout.param); });

}  // namespace
}  // namespace infer
