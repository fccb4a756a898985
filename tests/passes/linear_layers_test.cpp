// The passes merge-products and fold-norms.

#include "fixture.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

class RowSummingTarget : public PretendTarget {
 public:
  Preference preference(const Graph& /*graph*/, ValueId /*product*/) const override { return {}; }
  bool sums_rows(const Graph& /*graph*/, ValueId /*product*/) const override { return true; }
};

class MomentKeepingTarget : public RowSummingTarget {
 public:
  int64_t moment_columns(const Graph& /*graph*/, const Region& region) const override {
    return region.products.empty() ? 0 : 8;
  }
};

class LinearLayers : public Passes {
 protected:
  Value linear(Value x, int64_t columns) { return matmul(x, constant({x.extent(-1), columns}) * 0.25); }
  Value biased(Value x, int64_t columns) { return linear(x, columns) + constant({columns}); }
  Value stream() { return biased(input({2, 5, 8}), 16); }

  Value layer_norm(Value x) { return standardized(x, {2}) * constant({16}) + constant({16}); }

  static std::ptrdiff_t products(const Graph& graph) { return std::ranges::count_if(graph.nodes, &Node::is_product); }
  /// The kernels that take sums of rows, and are no product.
  size_t norms_left(const std::vector<Value>& outputs, const Target& target = RowSummingTarget()) {
    const Graph graph = optimized(outputs, {.precision = Precision::F16}, target);
    return std::ranges::count_if(regions_of(graph), [&](const Region& region) {
      return !graph[region.root].is_constant && region.products.empty() && !region.reductions.empty();
    });
  }
};

Value heads(Value x) { return transpose(reshape(x, {2, 5, 2, x.extent(2) / 2}), {0, 2, 1, 3}); }

TEST_F(LinearLayers, ThatReadTheSameRowsBecomeOne) {
  const Value x = input({2, 5, 8});
  const Value first = heads(biased(x, 16));
  const Value second = heads(linear(x, 8));
  EXPECT_EQ(products(optimized({first, second, heads(biased(x, 24) * 0.5)})), 1);
}

TEST_F(LinearLayers, KeepAnEpilogueAndAnOddWidthApart) {
  const Value x = input({2, 5, 8});
  EXPECT_EQ(products(optimized({heads(biased(x, 16)), heads(maximum(biased(x, 16), 0)), heads(biased(x, 6))})), 3);
}

TEST_F(LinearLayers, GoOnSharingTheirWeights) {
  const Value left = constant({8, 1032});
  const Value right = constant({8, 8});
  std::vector<Value> outputs;
  for (const Value x : {input({2, 5, 8}), input({2, 5, 8})})
    outputs.insert(outputs.end(), {heads(matmul(x, left)), heads(matmul(x, right))});
  const Graph graph = optimized(outputs);
  EXPECT_EQ(products(graph), 2);
  EXPECT_EQ(std::ranges::count_if(graph.nodes, &Node::is<Concat>), 1);
}

TEST_F(LinearLayers, TakeInALayerNorm) {
  const Value y = layer_norm(stream());
  EXPECT_EQ(norms_left({maximum(biased(y, 8), 0), linear(y, 3)}), 0);
}

TEST_F(LinearLayers, AddANormsShiftToASliceOfALongBias) {
  const Value result = linear(layer_norm(stream()), 8) + slice(constant({10000}), 0, 5000, 8);
  const Graph graph = optimized({result}, {.precision = Precision::F16}, RowSummingTarget());
  EXPECT_THAT(kernels(graph).back(), testing::EndsWith("matmul divide add"));
}

TEST_F(LinearLayers, TakeInAnRmsNorm) {
  const Value x = stream();
  EXPECT_EQ(norms_left({biased(x * (1 / sqrt(mean(x * x, {2}, true) + 1e-5)) * constant({16}), 8)}), 0);
}

TEST_F(LinearLayers, TakeInANormThatAShortcutReadsTooIfItsMomentsAreKept) {
  const Value y = layer_norm(stream());
  const Value z = layer_norm(y + biased(maximum(biased(y, 8), 0), 16));
  EXPECT_EQ(norms_left({linear(maximum(linear(z, 8), 0), 16) + z}, MomentKeepingTarget()), 0);
}

TEST_F(LinearLayers, LeaveANormWhoseShortcutMeetsNoProduct) {
  const Value y = layer_norm(stream());
  EXPECT_EQ(norms_left({y + input({2, 5, 16}), biased(y, 16)}, MomentKeepingTarget()), 1);
}

TEST_F(LinearLayers, LeaveANormThatAShortcutReadsToo) {
  const Value y = layer_norm(stream());
  EXPECT_EQ(norms_left({y + biased(y, 16)}), 1);
}

TEST_F(LinearLayers, LeaveANormWhoseGainTheirHalvesCouldNotHold) {
  EXPECT_EQ(norms_left({biased(standardized(stream(), {2}) * (constant({16}) * 5e-4), 8)}), 1);
}

TEST_F(LinearLayers, LeaveWhatOnlyLooksLikeCentring) {
  const Value x = stream();
  const Value shifted = x - reduce(Function::Add, x, {2}, true) / 15;
  EXPECT_EQ(norms_left({biased(shifted / sqrt(mean(shifted * shifted, {2}, true)), 8)}), 1);
}

}  // namespace
}  // namespace infer
