#include "fixture.hpp"

namespace infer {
namespace {

class MergeShortcuts : public Passes {
 protected:
  Value layer(Value x, const Conv& parameters = {}, int64_t taps = 1, const Extents& pads_after = {}) {
    const Value weights = constant({8, x.extent(1) / parameters.groups, taps, taps});
    return conv(x, weights, parameters, pads_after) + constant({8, 1, 1});
  }

  std::ptrdiff_t products(const std::vector<Value>& outputs, const Target& target = PretendTarget()) {
    const Graph graph = optimized(outputs, {.stop_after = "merge-shortcuts"}, target);
    return std::ranges::count_if(graph.nodes, &Node::is_product);
  }
};

TEST_F(MergeShortcuts, WithOrWithoutBiases) {
  const Value x = input({2, 3, 4, 5});
  const Value y = input({2, 6, 4, 5});
  EXPECT_EQ(products({layer(x) + layer(y), pointwise(x) + layer(y), pointwise(x) + pointwise(y)}), 3);
}

TEST_F(MergeShortcuts, ThatSkipPixels) {
  EXPECT_EQ(products({layer(input({2, 3, 4, 3})) + layer(input({2, 2, 7, 9}), {.strides = {2, 3}})}), 1);
}

TEST_F(MergeShortcuts, NotWithAWindowPaddingOrGroups) {
  const Value x = input({1, 4, 4, 4});
  const Value small = input({1, 4, 3, 3});
  EXPECT_EQ(products({layer(x) + layer(x, {.pads = {1, 1}}, 3, {1, 1}), layer(x) + layer(small, {.pads = {1, 1}}),
                      layer(x) + layer(small, {}, 1, {1, 1}), layer(x) + layer(x, {.groups = 2})}),
            8);
}

TEST_F(MergeShortcuts, NotWhereABranchIsNeededOrBroadcast) {
  const Value x = input({1, 4, 4, 4});
  const Value needed = layer(x);
  EXPECT_EQ(products({needed, needed + layer(x), layer(x) + layer(input({1, 4, 1, 1}))}), 4);
}

TEST_F(MergeShortcuts, NotWhereTheSumIsSmall) {
  struct SlowToLaunch : PretendTarget {
    double launch_cost() const override { return 1000; }
  };
  const Value small = input({1, 3, 4, 4});
  const Value large = input({1, 3, 8, 8});
  EXPECT_EQ(products({layer(small) + layer(small), layer(large) + layer(large)}, SlowToLaunch()), 3);
}

TEST_F(MergeShortcuts, NotWhereOtherSizesNeedManyWeightsApart) {
  struct Sharing : PretendTarget {
    bool shares_weights() const override { return true; }
  };
  const Value narrow = input({1, 3, 2, 2});
  const Value wide = input({1, 16400, 2, 2});
  EXPECT_EQ(products({layer(narrow) + layer(narrow), layer(wide) + layer(wide)}, Sharing()), 3);
}

}  // namespace
}  // namespace infer
