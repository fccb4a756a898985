#include "fixture.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

using enum DataType;

class AssignPrecision : public Passes {
 protected:
  Value linear(Value x, double scale = 0.3) { return matmul(x, cast(constant({x.extent(-1), 8}) * scale, x.type())); }
  static Value named(Value value, const std::string& name) {
    value.builder().graph()[value.id()].name = name;
    return value;
  }
  static Value normalized(Value x) { return x / sqrt(named(mean(x * x, {1}, true), "variance") + 1e-6); }

  void assign(Value output, PassOptions options = {.precision = Precision::F16}) {
    options.stop_after = "assign-precision";
    graph_ = optimized({output}, options);
  }
  const Node& node(const std::string& name) const {
    return graph_.nodes.at(std::ranges::find(graph_.nodes, name, &Node::name) - graph_.nodes.begin());
  }
  DataType stored(const std::string& name) const { return node(name).storage.type; }

 private:
  Graph graph_;
};

TEST_F(AssignPrecision, HalvesLieBetweenProductsAndBeforeThem) {
  const Value position = named(input({3, 8}) + 2, "position");
  const Value hidden = named(linear(named(position * 2, "operand")), "hidden");
  assign(exp(named(linear(maximum(hidden, 0)), "last")));
  EXPECT_EQ(stored("position"), F32);
  EXPECT_EQ(stored("operand"), F16);
  EXPECT_EQ(stored("hidden"), F16);
  EXPECT_EQ(stored("last"), F32);
  EXPECT_EQ(node("last").precision, Precision::F16);
}

TEST_F(AssignPrecision, EmbeddingsThatStartAResidualStreamAreHalves) {
  const Value ids = cast(less(input({3, 1}), 0), I64);
  const auto embedded = [&] { return gather(constant({2, 8}), {3, 8}, {std::nullopt, Index::variable(1, 8)}, {ids}); };
  const Value tokens = named(embedded() * 2, "tokens");
  const Value position = named(input({3, 8}) + 2, "position");
  assign(linear((tokens + linear(normalized(tokens)) + position) * named(embedded(), "factors")));
  EXPECT_EQ(stored("tokens"), F16);
  EXPECT_EQ(stored("position"), F32);
  EXPECT_EQ(stored("factors"), F32);
}

TEST_F(AssignPrecision, AKeptNodeKeepsItsOperandAndItsResult) {
  const Value first = named(linear(input({3, 8})), "first");
  const Value second = named(maximum(first, 0), "second");
  begin_node("kept");
  const Value third = named(-second, "third");
  begin_node("last");
  assign(linear(third),
         {.precision = Precision::F16, .keep_float = [](const Origin& origin) { return origin.name == "kept"; }});
  EXPECT_EQ(stored("first"), F16);
  EXPECT_EQ(stored("second"), F32);
  EXPECT_EQ(stored("third"), F32);
}

TEST_F(AssignPrecision, WhatIsRoundedIsFloatsSinceTheLastProduct) {
  const Value hidden = named(maximum(linear(input({3, 8})), 0), "hidden");
  const Value offset = named(linear(hidden), "offset");
  const Value place = named(offset + 5, "place");
  const Value fraction = named(place - map(Function::Floor, {place}), "fraction");
  assign(linear(linear(place) * fraction));
  EXPECT_EQ(stored("hidden"), F16);
  EXPECT_EQ(stored("offset"), F32);
  EXPECT_EQ(stored("place"), F32);
  EXPECT_EQ(stored("fraction"), F16);
}

TEST_F(AssignPrecision, AGridIsTransformedAndResizedInFloats) {
  const Value theta = named(linear(input({3, 8})), "theta");
  const Value coarse = named(matmul(constant({6, 3}), theta), "coarse");
  assign(linear(map(Function::Floor, {mean(reshape(coarse, {3, 2, 8}), {1}, false)})));
  EXPECT_EQ(node("theta").precision, Precision::F16);
  EXPECT_EQ(stored("theta"), F32);
  EXPECT_EQ(node("coarse").precision, Precision::F32);
  EXPECT_EQ(stored("coarse"), F32);
}

TEST_F(AssignPrecision, ALargeOffsetLeavesALayersResultItsDigits) {
  const Value base = constant({3, 8}) * 300;
  const Value moved = named(base + linear(input({3, 8})), "moved");
  const Value again = named(moved + linear(input({3, 8})), "again");
  assign(linear(named(again - base, "motion")));
  EXPECT_EQ(stored("moved"), F32);
  EXPECT_EQ(stored("again"), F32);
  EXPECT_EQ(stored("motion"), F16);
}

TEST_F(AssignPrecision, ASpectrumWhosePhaseIsTakenIsComputedInFloats) {
  const Value signal = named(linear(input({3, 8})), "signal");
  const Value spectrum = named(linear(maximum(signal, -1)), "spectrum");
  assign(linear(map(Function::Atan, {slice(spectrum, 1, 0, 4) / slice(spectrum, 1, 4, 4)})));
  EXPECT_EQ(node("signal").precision, Precision::F16);
  EXPECT_EQ(stored("signal"), F32);
  EXPECT_EQ(node("spectrum").precision, Precision::F32);
  EXPECT_EQ(stored("spectrum"), F32);
}

TEST_F(AssignPrecision, AnOscillatorsStepsAndAnglesAreFloats) {
  const Value steps = named(linear(input({3, 8})), "steps");
  const Value angles = named(cumulative(Function::Add, steps, 1) + input({3, 1}), "angles");
  assign(linear(named(map(Function::Sin, {angles}), "wave")));
  EXPECT_EQ(stored("steps"), F32);
  EXPECT_EQ(stored("angles"), F32);
  EXPECT_EQ(stored("wave"), F16);
}

class Waveforms : public AssignPrecision {
 protected:
  Value layer(Value x, const std::string& name) { return named(conv(x, constant({2, 2, 1}), {}), name); }
  static Value repeated(Value x, int64_t times) {
    return reshape(broadcast(reshape(x, {1, 2, x.extent(2), 1}), {1, 2, x.extent(2), times}),
                   {1, 2, x.extent(2) * times});
  }
  Value synthesised(Value frames) {
    const Value last = layer(maximum(layer(frames, "frames"), 0), "last frames");
    return layer(repeated(layer(layer(repeated(last, 4), "first stage"), "its end"), 64), "samples");
  }
};

TEST_F(Waveforms, AreMadeInHalvesFromFramesInFloats) {
  assign(synthesised(input({1, 2, 3})));
  EXPECT_EQ(node("frames").precision, Precision::F32);
  EXPECT_EQ(node("first stage").precision, Precision::F16);
  EXPECT_EQ(node("samples").precision, Precision::F16);
}

TEST_F(Waveforms, FromOtherWaveformsStayInHalves) {
  assign(synthesised(slice(layer(input({1, 2, 768}), "heard"), 2, 0, 3, 256)));
  EXPECT_EQ(node("frames").precision, Precision::F16);
}

TEST_F(AssignPrecision, AResidualStreamWidensWhereItsWeightsAreLarge) {
  const auto block = [&](Value x, double scale) { return x + linear(maximum(linear(normalized(x), scale), 0), scale); };
  const Value small = named(block(input({3, 8}), 0.3), "small");
  const Value large = named(block(small, 3), "large");
  assign(linear(named(normalized(named(block(large, 0.3), "later")), "normalized")));
  EXPECT_EQ(stored("small"), F16);
  EXPECT_EQ(stored("large"), F32);
  EXPECT_EQ(stored("later"), F32);
  EXPECT_EQ(stored("normalized"), F16);
}

TEST_F(AssignPrecision, StatisticsOfDeclaredHalvesAreFloats) {
  assign(linear(normalized(named(linear(cast(input({3, 8}), F16)), "hidden"))));
  EXPECT_EQ(stored("hidden"), F16);
  EXPECT_EQ(stored("variance"), F32);
}

TEST_F(AssignPrecision, ScoresAndMaskedValuesAreFloats) {
  const Value x = linear(input({8, 8}));
  const Value shares = softmax(named(matmul(linear(x), transpose(x, {1, 0})), "scores"), {1});
  const Value masked = named(x + (constant({8}) - 2) * 1e9, "masked");
  assign(linear(matmul(named(shares, "shares"), x) + exp(masked)));
  EXPECT_EQ(stored("scores"), F32);
  EXPECT_EQ(stored("shares"), F16);
  EXPECT_EQ(stored("masked"), F32);
}

TEST_F(AssignPrecision, AnglesAndExtremeWeightsAreMultipliedAsFloats) {
  const Value angles = named(linear(input({3, 1})), "angles");
  const Value tiny = named(linear(named(linear(angles), "operand"), 1e-6), "tiny");
  assign(linear(tiny));
  EXPECT_EQ(node("angles").precision, Precision::F32);
  EXPECT_EQ(node("tiny").precision, Precision::F32);
  EXPECT_EQ(stored("operand"), F32);
}

TEST_F(AssignPrecision, AWideRunStoresNoHalves) {
  const Value declared = named(linear(cast(named(linear(input({3, 8})), "narrowed"), F16)), "declared");
  assign(linear(declared), {.precision = Precision::F16, .avoids_halves = true});
  EXPECT_EQ(stored("narrowed"), F32);
  EXPECT_EQ(stored("declared"), F32);
  EXPECT_EQ(node("narrowed").precision, Precision::TF32);
}

}  // namespace
}  // namespace infer
