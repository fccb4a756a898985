#include "fixture.hpp"
#include "graph/analysis/partners.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

class PartnerHolding : public PretendTarget {
 public:
  Preference preference(const Graph& /*graph*/, ValueId /*product*/) const override { return {}; }
  bool holds_partners(const Graph& /*graph*/, ValueId /*product*/, int64_t /*distance*/) const override { return true; }
  bool joins_products(const Graph& graph, const Region& region) const override {
    return partner_distance(graph, region).has_value();
  }
};

class Rotations : public Passes {
 protected:
  /// Of two texts with five tokens.
  Value layer() { return matmul(input({2, 5, 8}), constant({8, 48})) + constant({48}); }
  static Value heads_of(Value layer, int64_t first, int64_t count) {
    return transpose(reshape(slice(layer, 2, first, count * 8), {2, 5, count, 8}), {0, 2, 1, 3});
  }
  static Value rotated(Value heads, Value cosines, Value sines) {
    return heads * cosines + concat({-slice(heads, 3, 4, 4), slice(heads, 3, 0, 4)}, 3) * sines;
  }

  /// The products that rotate their own results. Everything must lead to another, so that it may be halves.
  std::ptrdiff_t folded(std::vector<Value> results) {
    for (Value& result : results) result = matmul(maximum(result, -1), constant({result.extent(-1), 3}));
    const Graph graph = optimized(results, {.precision = Precision::F16}, PartnerHolding());
    return std::ranges::count_if(regions_of(graph),
                                 [&](const Region& region) { return partner_distance(graph, region) == 4; });
  }
};

TEST_F(Rotations, OfQueriesAndKeysJoinTheirLayerAndLeaveItsValues) {
  const Value all = layer();
  const Value cosines = constant({5, 8});
  const Value sines = constant({5, 8});
  EXPECT_EQ(folded({rotated(heads_of(all, 0, 1), cosines, sines), heads_of(all, 8, 2),
                    rotated(heads_of(all, 24, 3), cosines, sines)}),
            1);
}

TEST_F(Rotations, TakeTablesThatAreComputedLaterForEachText) {
  const Value all = layer();
  const Value values = heads_of(all, 32, 2);
  const Value angles = input({2, 1, 5, 8});
  EXPECT_EQ(folded({values, rotated(heads_of(all, 0, 4), angles * 0.5, angles + 1)}), 1);
}

TEST_F(Rotations, TakeHeadsThatFollowTheirTokens) {
  const Value all = layer();
  const Value heads = reshape(slice(all, 2, 0, 32), {2, 5, 4, 8});
  EXPECT_EQ(folded({rotated(heads, constant({5, 1, 8}), constant({5, 1, 8})), heads_of(all, 32, 2)}), 1);
}

/// Each of these differs from a rotation that folds in one way.
class OtherRotations : public Rotations {
 protected:
  std::ptrdiff_t folded_beside_values(std::vector<Value> results) {
    results.push_back(heads_of(all_, 32, 2));
    return folded(results);
  }
  Value heads(int64_t first, int64_t count) const { return heads_of(all_, first, count); }
  Value table() { return constant({5, 8}); }

 private:
  Value all_ = layer();
};

TEST_F(OtherRotations, WhoseHeadsAreAlsoNeededAsTheyWereStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(0, 4), table(), table()), heads(24, 1)}), 0);
}

TEST_F(OtherRotations, WithATableForEachHeadStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(0, 4), constant({4, 5, 8}), table())}), 0);
}

TEST_F(OtherRotations, ByDifferentTablesStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(0, 2), table(), table()), rotated(heads(16, 2), table(), table())}), 0);
}

TEST_F(OtherRotations, WhoseTableComesFromTheirLayerStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(0, 3), heads(24, 1), table())}), 0);
}

TEST_F(OtherRotations, ByTablesThatHalvesWouldLoseStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(0, 4), table() * 1e-7, table() * 1e-7)}), 0);
}

TEST_F(OtherRotations, ByATableTooLargeForHalvesStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(0, 4), table(), table() * 1e6)}), 0);
}

TEST_F(OtherRotations, ThatStartInsideAHeadStayApart) {
  EXPECT_EQ(folded_beside_values({rotated(heads(4, 3), table(), table())}), 0);
}

TEST_F(OtherRotations, ThatMixTwoHeadsStayApart) {
  const Value swapped = concat({-slice(heads(16, 2), 3, 4, 4), slice(heads(0, 2), 3, 0, 4)}, 3);
  EXPECT_EQ(folded_beside_values({heads(0, 2) * table() + swapped * table()}), 0);
}

}  // namespace
}  // namespace infer
