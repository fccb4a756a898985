#include "fixture.hpp"
#include "graph/builder/quantization.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using enum DataType;

class FoldQuantization : public Passes {
 protected:
  static Value number(Value beside, DataType type, double value) { return beside.builder().scalar(type, value); }
  static Value to_bytes(Value x, DataType type = U8, double zero_point = 0) {
    return quantize(x, number(x, F32, 0.0173), number(x, type, zero_point), type);
  }
  static Value rounded(Value x, DataType type = U8, double zero_point = 0) {
    return dequantize(to_bytes(x, type, zero_point), number(x, F32, 0.0173), number(x, type, zero_point));
  }
  Value weights(const Shape& shape, DataType type = I8, double zero_point = 0) {
    Shape columns(shape.size(), 1);
    columns[0] = shape[0];
    const Value scales = constant(columns) * 0.001 + 0.004;
    return dequantize(to_bytes(constant(shape), type, zero_point), scales, number(scales, type, zero_point));
  }
  Value layer(Value x) {
    return conv(x, weights({48, x.extent(1), 3, 3}), {.pads = {1, 1}}, {1, 1}) + constant({48, 1, 1});
  }
  Value image(DataType type = U8, double zero_point = 0) { return rounded(input({1, 48, 3, 2}), type, zero_point); }

  static int64_t products_of_bytes(const Graph& graph) {
    return std::ranges::count_if(
        graph.nodes, [](const Node& node) { return node.precision == Precision::Int8 && !node.is_constant; });
  }
};

TEST_F(FoldQuantization, AResidualLayerIsOneMultiplierOneOffsetAndOneFactor) {
  const Value x = rounded(layer(image()), I8);
  const Value other = x * 0.5;
  const Graph graph = optimized({to_bytes(clamp(layer(x) * constant({48, 1, 1}) + other, 0, 6))});
  EXPECT_THAT(kernels(graph), ElementsAre("divide quantize", "conv cast multiply add quantize",
                                          "conv cast cast multiply multiply add add quantize"));
}

TEST_F(FoldQuantization, ABoundInsideTheRangeStays) {
  const Graph graph = optimized({to_bytes(clamp(layer(image()), 0, 6), I8)});
  EXPECT_THAT(kernels(graph).back(), EndsWith("maximum quantize"));
}

TEST_F(FoldQuantization, TheLowestZeroPointCostsNothing) {
  const Graph graph = optimized({layer(rounded(layer(image(I8, -128)), I8, -128))});
  EXPECT_THAT(kernels(graph),
              ElementsAre("divide quantize", "conv cast multiply add quantize", "conv cast multiply add"));
}

TEST_F(FoldQuantization, PaddingStandsForTheZeroPoint) {
  const Value x = image(U8, 91);
  const Value padded = conv(pad(x, {0, 0, 1, 0}, {0, 0, 0, 2}, 0.0), weights({5, 48, 2, 2}), {});
  EXPECT_EQ(products_of_bytes(optimized({layer(x), padded})), 2);
}

TEST_F(FoldQuantization, AZeroPointOfWeightsAddsASumOverTheWindowUnlessItIsTheMiddle) {
  const Value x = image(I8, -5);
  const auto grouped = [&](double zero_point) {
    return conv(x, weights({6, 16, 2, 2}, U8, zero_point), {.pads = {1, 0}, .groups = 3});
  };
  EXPECT_EQ(products_of_bytes(optimized({grouped(128), grouped(101)})), 3);
}

TEST_F(FoldQuantization, BytesPassThroughViewsIntoALinearLayer) {
  const Value y = matmul(reshape(image(U8, 7), {1, 288}), transpose(weights({9, 288}), {1, 0}));
  EXPECT_EQ(products_of_bytes(optimized({y})), 1);
}

TEST_F(FoldQuantization, AScaleThatVariesAlongTheSumLeavesAFloatProduct) {
  EXPECT_EQ(products_of_bytes(optimized({matmul(rounded(input({3, 9})), weights({9, 4}))})), 0);
}

TEST_F(FoldQuantization, OnlyBytesAreStoredThroughPoolingAndConcatenation) {
  const auto pooled = [](Value x) {
    return reduce(Function::Maximum, windows(x, {{2, 2, 2, 1, 1}, {2, 2, 1, 1, 1}}, lowest(F32)), {4, 5}, false);
  };
  const Value x = image(I8, 3);
  const Value joined = rounded(concat({pooled(layer(x)), rounded(pooled(x), I8, 3)}, 1), I8);
  const Graph graph = optimized({to_bytes(layer(joined))});
  for (const Region& region : regions_of(graph)) {
    EXPECT_TRUE(graph[region.root].is_constant || is_byte(graph[region.root].type))
        << testing::PrintToString(kernels(graph));
  }
}

TEST_F(FoldQuantization, ADeclaredRoundingStaysInTheEpilogue) {
  const Value x = image();
  const Graph graph = optimized({to_bytes(rounded(layer(x), I8) + x)});
  EXPECT_THAT(kernels(graph), Contains(testing::ContainsRegex("conv .*quantize.*add quantize")));
}

TEST_F(FoldQuantization, AMaskIsNotMultipliedOut) {
  const Value x = image();
  const Value ones = maximum(input({1, 48, 3, 2}), 1);
  const Value bytes = cast(to_bytes(ones * 0.0173), F32);
  const Value saturated = map(Function::Sigmoid, {layer(x) + 100});
  optimized({layer(x) + (1 - ones) * -1e9, layer(x) + (bytes - 1) * 1e9, (saturated - 1) * 1e9 + constant({48, 1, 1})});
}

TEST_F(FoldQuantization, LargeTermsCancelBeforeTheyMeetTheSums) {
  const Value large = input({1, 48, 3, 2}) * 1e9;
  optimized({layer(image()) + (large - map(Function::Abs, {large})) * maximum(large, 0),
             layer(image()) + (map(Function::Abs, {large}) - map(Function::Abs, {-large}))});
}

TEST_F(FoldQuantization, AProductWhoseSumsCouldOverflowStaysInFloats) {
  const auto full = [](Value x) { return cast(to_bytes(maximum(x, 9)), F32) * 0x1p-16; };
  EXPECT_EQ(products_of_bytes(optimized({matmul(full(input({1, 34000})), full(input({34000, 1})))})), 0);
}

}  // namespace
}  // namespace infer
