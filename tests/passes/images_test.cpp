#include "fixture.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

using testing::ElementsAre;

class Images : public Passes {
 protected:
  /// With enough channels that no pass packs them.
  Value image(int64_t side = 3) { return conv(input({1, 64, side, side}), constant({64, 64, 1, 1}) * 0.1, {}); }
  Value windowed(Value x, const Conv& parameters = {}) {
    return conv(x, constant({2, x.extent(1), 3, 3}) * 0.1, parameters);
  }
  Value leaky(Value x) {
    const Value scaled = x * constant({x.extent(1), 1, 1});
    return where(less(x, 0), scaled, x);
  }
  /// As PyTorch does it.
  static Value shuffled(Value x) {
    const Extents small = x.shape();
    const Value cut = reshape(x, {1, small[1] / 4, 2, 2, small[2], small[3]});
    return reshape(transpose(cut, {0, 1, 4, 2, 5, 3}), {1, small[1] / 4, 2 * small[2], 2 * small[3]});
  }
  Value widened(int64_t channels) { return conv(image(), constant({channels, 64, 1, 1}) * 0.1, {}); }

  /// The most elements that any reduction folds into one.
  static int64_t longest_row(const Graph& graph) {
    int64_t longest = 0;
    for (const Node& node : graph.nodes) {
      if (const Reduce* reduce = node.as<Reduce>())
        longest = std::max<int64_t>(longest, element_count(reduced_extents(*reduce, graph[node.inputs[0]].shape)));
    }
    return longest;
  }
};

TEST_F(Images, ZerosAroundThemBecomeAConvolutionsPadding) {
  const Value padded = pad(image(4), {0, 0, 2, 0}, {0, 0, 0, 1}, 0.0);
  const Graph graph = optimized({windowed(padded, {.strides = {2, 2}, .pads = {1, 0}})});
  EXPECT_THAT(kernels(graph), ElementsAre("reorder", "conv", "conv"));
}

TEST_F(Images, OtherPaddingStaysRight) {
  const Value x = image(4);
  const Graph graph =
      optimized({windowed(pad(x, {0, 0, 1, 1}, {0, 0, 1, 1}, 1.0)), windowed(pad(x, {0, 64, 1, 0}, {0, 0, 0, 0}, 0.0)),
                 windowed(pad(x, {0, 0, -1, 1}, {0, 0, 1, -1}, 0.0), {.pads = {1, 1}}),
                 windowed(pad(x, {0, 0, 1, 1}, {0, 0, 1, 1}, 0.0), {.spreads = {2, 2}, .groups = 1}),
                 windowed(slice(pad(x, {0, 0, 2, 0}, {0, 0, 2, 0}, 0.0), 2, 1, 4, 2))});
  EXPECT_THAT(kernels(graph), testing::Contains("view reorder").Times(testing::Ge(3)));
}

TEST_F(Images, APixelShuffleIsWrittenByTheConvolutionBeforeIt) {
  const Value x = leaky(shuffled(maximum(widened(256) + constant({256, 1, 1}), -1)));
  EXPECT_THAT(kernels(optimized({windowed(x)})),
              ElementsAre("reorder", "conv", "conv add maximum multiply less where", "conv"));
}

TEST_F(Images, APixelShuffleWithAnotherReaderStaysRight) {
  const Value wide = widened(256);
  EXPECT_THAT(kernels(optimized({windowed(shuffled(wide)), windowed(wide)})), testing::Contains("view reorder"));
}

TEST_F(Images, ALeakyActivationIsATransposedConvolutionsEpilogue) {
  const Value doubled = conv(image(), constant({64, 64, 2, 2}) * 0.1, {.pads = {1, 1}, .spreads = {2, 2}}, {1, 1});
  EXPECT_THAT(kernels(optimized({windowed(leaky(doubled))})),
              ElementsAre("reorder", "conv", "conv multiply less where", "conv"));
}

TEST_F(Images, ACopyOfNarrowPhasesGoesAlongTheirChannels) {
  const Value doubled = conv(image(), constant({16, 64, 2, 2}) * 0.1, {.pads = {1, 1}, .spreads = {2, 2}}, {1, 1});
  const Value skip = conv(image(6), constant({48, 64, 1, 1}) * 0.1, {});
  const Graph graph = optimized({windowed(concat({doubled, skip}, 1))});
  const auto copy =
      std::ranges::find_if(graph.nodes, [](const Node& node) { return node.is<Reorder>() && node.storage.place; });
  ASSERT_NE(copy, graph.nodes.end());
  EXPECT_EQ(copy->storage.layout.name(4), "byxf");
}

TEST_F(Images, ANormOverAllChannelsIsSummedInPieces) {
  const Value x = pointwise(input({2, 1, 15, 13}));
  EXPECT_EQ(longest_row(optimized({standardized(x, {1, 2, 3}), standardized(reshape(x, {2, 1, x.size() / 2}), {2})})),
            128);
}

TEST_F(Images, LargeOnesArePooledInPiecesWhereverTheirChannelsAre) {
  const Value first = pointwise(input({2, 1, 50, 45}));
  const Value gated = slice(first, 1, 0, 4) * slice(first, 1, 4, 4);
  const Value last = input({2, 50, 45, 3});
  EXPECT_EQ(longest_row(optimized({mean(gated, {2, 3}, true), mean(gated, {2, 3}, false), mean(last, {1, 2}, false),
                                   mean(last * last, {1, 2}, true)})),
            128);
}

}  // namespace
}  // namespace infer
