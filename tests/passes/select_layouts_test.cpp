#include <gmock/gmock.h>

#include "fixture.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

/// Its kernels read any layout, as portable ones do.
class LenientTarget : public Target {
 public:
  explicit LenientTarget(double launch_cost = 0) : launch_cost_(launch_cost) {}

  double launch_cost() const override { return launch_cost_; }
  Preference preference(const Graph& graph, ValueId product) const override {
    return {.result = graph[product].is<Conv>() ? Layout::innermost(4, 1) : Layout()};
  }
  bool fuses(const Graph& /*graph*/, const Attention& /*attention*/) const override { return false; }
  Choice select(const Graph& /*graph*/, const Region& /*region*/) const override { return {}; }

 private:
  double launch_cost_;
};

class Layouts : public Passes {
 protected:
  Value image(int64_t channels = 8) { return input({1, channels, 8, 8}); }
  Value windowed(Value x, Conv shape = {.pads = {1, 1}}) {
    return conv(x, constant({8, x.extent(1), 3, 3}) * 0.1, std::move(shape), {1, 1});
  }

  /// Each kernel's last operation, and the layout that it writes.
  std::vector<std::string> chosen(const std::vector<Value>& outputs, const Target& target = LenientTarget()) {
    const Graph graph = optimized(outputs, {.stop_after = "select-layouts"}, target);
    std::vector<std::string> texts;
    for (const Region& region : regions_of(graph)) {
      const Node& root = graph[region.root];
      if (!root.is_constant) texts.push_back(name_of(root.operation) + " " + root.storage.layout.name(root.rank()));
    }
    return texts;
  }
};

TEST_F(Layouts, AWindowReadsItsInputOftenEnoughToPayForAReorder) {
  EXPECT_THAT(chosen({windowed(image())}), testing::ElementsAre("reorder byxf", "conv bfyx"));
}

TEST_F(Layouts, SoDoesATransposedConvolution) {
  EXPECT_THAT(chosen({windowed(image(), {.spreads = {2, 2}})}), testing::ElementsAre("reorder byxf", "conv bfyx"));
}

TEST_F(Layouts, ButNotWhereALaunchCostsMore) {
  EXPECT_THAT(chosen({windowed(image())}, LenientTarget(1e6)), testing::ElementsAre("conv bfyx"));
}

TEST_F(Layouts, NorWithTooFewChannelsForAVector) {
  EXPECT_THAT(chosen({windowed(image(3))}), testing::ElementsAre("conv bfyx"));
}

TEST_F(Layouts, OnePointwiseLayerReadsItsInputAsItIs) {
  EXPECT_THAT(chosen({pointwise(image())}), testing::ElementsAre("conv bfyx"));
}

TEST_F(Layouts, SeveralHeadsShareOneReorder) {
  const Value x = image();
  EXPECT_THAT(chosen({pointwise(x), pointwise(x), pointwise(x), pointwise(x)}),
              testing::ElementsAre("reorder byxf", "conv bfyx", "conv bfyx", "conv bfyx", "conv bfyx"));
}

TEST_F(Layouts, AKernelBeforeAProductWritesWhatItWants) {
  EXPECT_THAT(chosen({windowed(exp(image()))}), testing::ElementsAre("exp byxf", "conv bfyx"));
}

TEST_F(Layouts, TheOrderChangesWhereTheTensorIsSmallest) {
  const Value small = windowed(image(3));
  const Value larger = concat({small, small, small, small, small, small}, 1);
  const Value largest = concat({larger, slice(larger, 3, 7, 8, -1)}, 1);
  EXPECT_THAT(chosen({largest}), testing::ElementsAre("conv byxf", "concat bfyx", "concat bfyx"));
}

TEST_F(Layouts, ADetectionHeadKeepsItsChannelsTogether) {
  const auto head = [&](Value x) { return reshape(transpose(pointwise(x), {0, 2, 3, 1}), {1, 128, 4}); };
  EXPECT_THAT(chosen({concat({head(image()), head(image())}, 1)}),
              testing::ElementsAre("conv byxf", "conv byxf", "concat bfx"));
}

TEST_F(Layouts, ALayerWritesTheOrderThatAWideOneAfterItReads) {
  const Value narrow = matmul(input({16, 8}), constant({8, 16}));
  EXPECT_THAT(chosen({matmul(transpose(narrow, {1, 0}), constant({16, 512}))}),
              testing::ElementsAre("matmul fb", "matmul bf"));
}

TEST_F(Layouts, OperandsMayHaveFewerAxesThanTheirProduct) {
  EXPECT_THAT(chosen({matmul(input({8, 8}), input({2, 8, 8})), matmul(input({2, 8, 8}), input({8, 8}))}),
              testing::ElementsAre("matmul bfx", "matmul bfx"));
}

TEST_F(Layouts, AStrictReaderThatManyShareOutweighsTheFirst) {
  const Value x = exp(input({16, 16}));
  const auto dense = [&](Value rows) { return matmul(rows, constant({16, 8})); };
  const Value first = dense(x);
  const Value columns = transpose(x, {1, 0});
  EXPECT_THAT(chosen({first, dense(slice(columns, 0, 0, 15)), dense(slice(columns, 0, 1, 15))}, PretendTarget()),
              testing::ElementsAre("exp fb", "reorder bf", "matmul bf", "matmul bf", "matmul bf"));
}

}  // namespace
}  // namespace infer
