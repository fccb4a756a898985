#include "passes/quantize.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>

#include "graph/analysis/evaluator.hpp"
#include "graph/analysis/verifier.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"
#include "passes/passes.hpp"

namespace infer {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

class Quantize : public testing::Test {
 protected:
  Value input(const Tensor& tensor, Interval range) {
    inputs_.push_back(tensor);
    ranges_["x"] = {range};
    return builder_.input("x", tensor.type(), tensor.shape());
  }
  Value input(const Shape& shape) { return input(random(shape), {-1, 1}); }
  Value weights(const Shape& shape) { return builder_.constant(random(shape)); }
  Value padded(Value x, Value filters, int64_t groups = 1) {
    return conv(x, filters, {.pads = {1, 1}, .groups = groups}, {1, 1});
  }

  /// Makes a value the result of one of the model's nodes. Its range is symmetric, as in other tools' tables.
  Value named(const std::string& name, Value value, double magnitude = 8) {
    builder_.begin_origin({name, "Any"});
    Node& node = builder_.graph()[value.id()];
    node.name = name;
    node.origins = {static_cast<int>(builder_.graph().origins.size()) - 1};
    builder_.set_origins({});
    ranges_[name] = {{-magnitude, magnitude}};
    return value;
  }
  Value pointwise(const std::string& name, Value x) {
    return named(name, conv(x, weights({4, x.extent(1), 1, 1}), {}));
  }

  /// A ResNet in small.
  void residual_network() {
    const Value stem = named("stem", maximum(padded(input({1, 3, 4, 4}), weights({4, 3, 3, 3})), 0));
    const Value taps = windows(stem, {{2, 2, 2}, {2, 2, 2}}, -INFINITY);
    const Value pool = named("pool", reduce(Function::Maximum, taps, {4, 5}, false));
    const Value shortcut = pointwise("shortcut", pool);
    const Value inner = named("inner", maximum(pointwise("narrow", pool), 0));
    const Value block = named("block", maximum(named("sum", pointwise("wide", inner) + shortcut), 0));
    const Value last = named("last", maximum(pointwise("branch", block) + block, 0));
    builder_.output("y", named("y", matmul(named("mean", mean(last, {2, 3}, false)), weights({4, 3}))));
    for (Graph graph = builder_.graph(); auto& [name, range] : ranges_) {
      graph.outputs[0].value =
          static_cast<ValueId>(std::ranges::find(graph.nodes, name, &Node::name) - graph.nodes.begin());
      const auto [least, greatest] = std::ranges::minmax(results(graph));
      const double magnitude = Interval{least, greatest}.magnitude();
      range.kept = {-magnitude, magnitude};
    }
  }

  PassOptions options(const std::string& kept = "") const {
    return {.precision = Precision::Int8,
            .keep_float = [=](const Origin& node) { return node.name == kept; },
            .ranges =
                [this](const std::string& name) {
                  return ranges_.contains(name) ? std::optional(ranges_.at(name)) : std::nullopt;
                }};
  }
  Graph quantized(const std::string& kept = "") {
    Graph graph = quantize(builder_.graph(), options(kept));
    verify(graph, "quantize");
    return graph;
  }

  /// The type and the name of each value that is quantized, in order.
  static std::vector<std::string> codings(const Graph& graph) {
    std::vector<std::string> texts;
    for (const Node& node : graph.nodes) {
      if (!node.is(Function::Quantize) || node.is_constant) continue;
      const Node* source = &node;
      while (source->name.empty()) source = &graph[source->inputs[0]];
      texts.push_back(std::string(name_of(node.type)) + " " + source->name);
    }
    return texts;
  }

  std::vector<double> results(const Graph& graph) const { return evaluate(graph, inputs_)[0].doubles(); }
  /// The largest, as a share of the largest exact result.
  double error() {
    const std::vector<double> exact = results(builder_.graph());
    double largest = 0;
    double furthest = 0;
    for (size_t which = 0; const double actual : results(quantized())) {
      largest = std::max(largest, std::abs(exact[which]));
      furthest = std::max(furthest, std::abs(actual - exact[which++]));
    }
    return furthest / largest;
  }

  Tensor random(const Shape& shape) {
    return Tensor::generate(DataType::F32, shape,
                            [&](int64_t) { return static_cast<double>(generator_() % 2001) / 1000 - 1; });
  }

  Builder builder_;
  std::map<std::string, TensorRange> ranges_;
  std::vector<Tensor> inputs_;
  std::mt19937 generator_{1};
};

TEST_F(Quantize, EveryStoredActivationOfAResNetOnce) {
  residual_network();
  EXPECT_THAT(codings(quantized()), ElementsAre("i8 x", "u8 pool", "u8 inner", "u8 block", "u8 last", "u8 mean"));
  EXPECT_LT(error(), 0.05);

  const Graph graph = quantized();
  const Uses uses(graph);
  const auto block = std::ranges::find(graph.nodes, "block", &Node::name) - graph.nodes.begin();
  EXPECT_TRUE(uses.is_single(static_cast<ValueId>(block)));
  for (const Node& node : fold_dequantization(graph).nodes) {
    EXPECT_TRUE(!node.is_product() || node.type == DataType::I32) << node.name;
  }
}

TEST_F(Quantize, AShortcutIsStoredAsBytesUnlessItIsMerged) {
  residual_network();
  PassOptions apart = options();
  apart.disabled = {"merge-shortcuts"};
  const Graph graph = quantize(builder_.graph(), apart);
  EXPECT_THAT(codings(graph), testing::Contains("i8 shortcut"));
  EXPECT_EQ(std::ranges::count_if(graph.nodes, &Node::is_product), 6);
  EXPECT_EQ(std::ranges::count_if(quantized().nodes, &Node::is_product), 5);
  EXPECT_EQ(std::ranges::count_if(quantized("wide").nodes, &Node::is_product), 6);
}

TEST_F(Quantize, MergedLayersKeepTheirOperandsScalesFactorsAndMeans) {
  const Value x = named("positive", maximum(input({1, 3, 24, 24}), 0), 1);
  const Tensor gains = Tensor::of_floats({2, 3, 1, 1}, {40, 0, 0, 0, 2, 0});
  const Value inner = named("inner", maximum(conv(x, builder_.constant(gains), {.strides = {2, 2}}), 0), 40);
  const Value shortcut = conv(x, weights({4, 3, 1, 1}), {.strides = {2, 2}}) + weights({4, 1, 1});
  builder_.output("y", conv(inner, builder_.constant(random({4, 2, 1, 1})) / 40, {}) + shortcut);
  EXPECT_EQ(std::ranges::count_if(quantized().nodes, &Node::is_product), 2);
  EXPECT_LT(error(), 0.01);
  ranges_["inner"].channels = {{{0, 40}, 10}, {{0, 2}, 0.5}};
  EXPECT_LT(error(), 0.01);
  ranges_["inner"].kept = {0, 1e-4};
  EXPECT_EQ(std::ranges::count_if(quantized().nodes, &Node::is_product), 3);
}

TEST_F(Quantize, ALayerThatReadsNegativeValuesIsNotMerged) {
  const Value x = input({1, 4, 2, 2});
  builder_.output("y", pointwise("first", x) + pointwise("second", named("positive", maximum(x, 0), 1)));
  EXPECT_EQ(std::ranges::count_if(quantized().nodes, &Node::is_product), 2);
  EXPECT_LT(error(), 0.05);
}

TEST_F(Quantize, KeptNodesReadFloats) {
  residual_network();
  EXPECT_THAT(codings(quantized("sum")), ElementsAre("i8 x", "u8 pool", "u8 inner", "u8 block", "u8 last", "u8 mean"));
  const Graph graph = quantized("narrow");
  const Node& kept = *std::ranges::find(graph.nodes, "narrow", &Node::name);
  EXPECT_TRUE(graph[kept.inputs[0]].is<Reduce>());
  EXPECT_TRUE(graph[kept.inputs[1]].is<Constant>());
}

TEST_F(Quantize, OutputsStayExact) {
  const Value x = input({1, 4, 2, 2});
  builder_.output("same", reshape(x, {16}));
  builder_.output("y", pointwise("y", x));
  EXPECT_THAT(codings(quantized()), ElementsAre("i8 x"));
  EXPECT_EQ(error(), 0);
}

TEST_F(Quantize, NamesTheMissingTensors) {
  residual_network();
  ranges_.erase("inner");
  ranges_.erase("mean");
  EXPECT_THAT([&] { quantized(); }, testing::ThrowsMessage<UsageError>(testing::HasSubstr(R"("inner", "mean".)")));
}

TEST_F(Quantize, LeavesWhatHasNoRangeInFloat) {
  const Value nameless = -input({1, 4, 2, 2});
  builder_.output("y", pointwise("y", named("dead", pointwise("first", nameless), 0)));
  EXPECT_THAT(codings(quantized()), ElementsAre());
}

TEST_F(Quantize, AZeroPointOnlyWithoutPadding) {
  const Value x = input(Tensor::of_floats({1, 1, 2, 2}, {-1, 0, 0.5, 7}), {-1, 7});
  builder_.output("y", pointwise("y", x));
  EXPECT_THAT(codings(quantized()), ElementsAre("u8 x"));
  EXPECT_LT(error(), 0.5 * 8 / 255 / 7);
  builder_.output("z", padded(x, weights({1, 1, 3, 3})));
  EXPECT_THAT(codings(quantized()), ElementsAre("i8 x"));
}

TEST_F(Quantize, DepthwiseChannelsGetTheirOwnSteps) {
  const Value x = input(Tensor::of_floats({1, 2, 1, 1}, {0, 0.3F}), {-100, 100});
  builder_.output("y", conv(maximum(x, -100), weights({4, 1, 1, 1}), {.groups = 2}));
  named("operand", Value(builder_, builder_.graph().outputs[0].value).input(0), 100);
  EXPECT_EQ(error(), 1);
  ranges_["operand"].channels = {{{-100, 100}}, {{-1, 4}}};
  EXPECT_LT(error(), 0.1);
}

TEST_F(Quantize, FactorsJoinTheMultiplierBeforeAPooling) {
  const Tensor gains = Tensor::of_floats({2, 2, 1, 1}, {1, 0, 0, 1 / 32.0F});
  const Value active = maximum(conv(input({1, 2, 24, 24}), builder_.constant(gains), {}), 0);
  const Value taps = windows(active, {{3, 12, 2, 1, 1}, {3, 12, 2, 1, 1}}, -INFINITY);
  const Value pool = named("pool", reduce(Function::Maximum, taps, {4, 5}, false), 1);
  builder_.output("y", conv(pool, builder_.constant(Tensor::of_floats({1, 2, 1, 1}, {0, 1})), {}));
  const double without = error();
  ranges_["pool"].channels = {{{0, 1}}, {{0, 1 / 32.0}}};
  EXPECT_LT(error(), without / 3);
  const Graph folded = fold_requantization(fold_dequantization(quantized()));
  for (const Node& node : folded.nodes) {
    EXPECT_TRUE(node.is_constant || !(node.is(Function::Maximum) || (node.is<Reduce>() && is_float(node.type))));
  }
}

TEST_F(Quantize, RoundingKeepsEachWindowsSum) {
  // Rounding each tap by itself would lose all the small ones.
  const Value x = input(Tensor::of_floats({1, 1, 3, 3}, std::vector(9, 1.0F)), {0, 1});
  const Tensor taps = Tensor::of_floats({1, 1, 3, 3}, {0.4F, 0.4F, 0.4F, 0.4F, 127, 0.4F, 0.4F, 0.3F, 0.3F});
  builder_.output("y", conv(x, builder_.constant(taps), {}));
  EXPECT_THAT(results(quantized()), ElementsAre(DoubleNear(130, 1e-3)));
}

TEST_F(Quantize, MeansCorrectTheBiasOfGroupedWeights) {
  const Value x = input(Tensor::of_floats({1, 6, 1, 1}, {10, 250, 30, 140, 50, 255}), {0, 255});
  builder_.output("y", conv(x, weights({4, 3, 1, 1}), {.groups = 2}));
  EXPECT_GT(error(), 1e-4);
  for (const double mean : inputs_[0].doubles()) ranges_["x"].channels.push_back({{0, 255}, mean});
  EXPECT_LT(error(), 1e-5);
}

TEST_F(Quantize, HalvesToo) {
  const Value x = input(random({3, 8}).converted(DataType::F16), {-1, 1});
  builder_.output("y", matmul(x, cast(weights({8, 4}), DataType::F16)));
  EXPECT_THAT(codings(quantized()), ElementsAre("i8 x"));
  EXPECT_LT(error(), 0.02);
}

TEST_F(Quantize, SwitchesSpanFromFloatToQuantized) {
  residual_network();
  const SwitchedGraph switched = quantize_with_switches(builder_.graph(), options());
  ASSERT_EQ(switched.layers.size(), 6);
  // Keeping the sum in floats leaves its two layers apart, as switches do.
  for (const int64_t is_on : {0, 1}) {
    std::vector<Tensor> inputs = inputs_;
    inputs.resize(1 + switched.layers.size(), Tensor::scalar(DataType::Bool, is_on));
    EXPECT_THAT(evaluate(switched.graph, inputs)[0].doubles(),
                Pointwise(DoubleNear(1e-5), results(is_on == 1 ? quantized("sum") : builder_.graph())));
  }
}

}  // namespace
}  // namespace infer
