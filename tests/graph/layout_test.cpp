#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "cases.hpp"
#include "graph/error.hpp"
#include "graph/index/named_layout.hpp"

namespace infer {
namespace {

/// A position (b, f, y, x) in a shape (bs, fs, ys, xs). Weights have their o and i in place of b and f.
struct Place {
  int64_t b, f, y, x;
  int64_t bs, fs, ys, xs;
};

struct Formula {
  std::string name;
  Layout layout;
  std::function<int64_t(Place)> offset;
};

Formula feature_slices(int64_t n) {
  return {"b_fs_yx_fsv" + std::to_string(n), Layout({{0}, {1}, {2}, {3}, {1, n}}),
          [=](Place p) { return (((p.b * ceil_div(p.fs, n) + p.f / n) * p.ys + p.y) * p.xs + p.x) * n + p.f % n; }};
}

std::vector<Formula> formulas() {
  return {
      {"bfyx", Layout(), [](Place p) { return ((p.b * p.fs + p.f) * p.ys + p.y) * p.xs + p.x; }},
      {"byxf", Layout::innermost(4, 1), [](Place p) { return ((p.b * p.ys + p.y) * p.xs + p.x) * p.fs + p.f; }},
      {"yxfb", Layout({{2}, {3}, {1}, {0}}), [](Place p) { return ((p.y * p.xs + p.x) * p.fs + p.f) * p.bs + p.b; }},
      feature_slices(4),
      feature_slices(16),
      feature_slices(32),
      {"fs_bs_yx_bsv4_fsv32", Layout({{1}, {0}, {2}, {3}, {0, 4}, {1, 32}}),
       [](Place p) {
         return (((p.f / 32 * ceil_div(p.bs, 4) + p.b / 4) * p.ys + p.y) * p.xs + p.x) * 128 + p.b % 4 * 32 + p.f % 32;
       }},
      {"os_iyx_osv16", Layout({{0}, {1}, {2}, {3}, {0, 16}}),
       [](Place p) { return (((p.b / 16 * p.fs + p.f) * p.ys + p.y) * p.xs + p.x) * 16 + p.b % 16; }},
      {"os_iyx_osv16_rotate_180", Layout({{0}, {1}, {2}, {3}, {0, 16}}).rotated(4),
       [](Place p) {
         return (((p.b / 16 * p.fs + p.f) * p.ys + p.ys - 1 - p.y) * p.xs + p.xs - 1 - p.x) * 16 + p.b % 16;
       }},
      {"os_is_yx_osv16_isv4", Layout({{0}, {1}, {2}, {3}, {0, 16}, {1, 4}}),
       [](Place p) {
         return (((p.b / 16 * ceil_div(p.fs, 4) + p.f / 4) * p.ys + p.y) * p.xs + p.x) * 64 + p.b % 16 * 4 + p.f % 4;
       }},
  };
}

TEST(Layout, NamedLayoutsFollowTheirFormulas) {
  for (const auto& [name, layout, formula] : formulas()) {
    EXPECT_EQ(layout.name(4, name.starts_with("os")), name);
    EXPECT_EQ(NamedLayout(name).at_rank(4), layout);
    for (const Shape& shape : {Shape{1, 1, 1, 1}, Shape{5, 24, 2, 3}, Shape{17, 33, 3, 1}, Shape{16, 32, 1, 2}}) {
      const Index offset = layout.offset(shape, coordinates_of(shape));
      for (const Position& at : positions_of(shape)) {
        ASSERT_EQ(offset.evaluate(at), formula({at[0], at[1], at[2], at[3], shape[0], shape[1], shape[2], shape[3]}))
            << name << " of " << to_string(shape);
      }
    }
  }
}

TEST(Layout, BlocksTheRowsOfAMatrix) {
  const Layout layout = NamedLayout("bs_f_bsv16").at_rank(2);
  EXPECT_EQ(layout.size({20, 5}), 32 * 5);
  EXPECT_EQ(layout.offset({20, 5}, {18, 3}), (1 * 5 + 3) * 16 + 2);
  EXPECT_EQ(NamedLayout("os_i_osv16").at_rank(3).offset({2, 5, 20}, {1, 3, 18}), 32 * 5 + (1 * 5 + 3) * 16 + 2);
}

TEST(Layout, ANameServesEveryRankOfConvolution) {
  EXPECT_EQ(NamedLayout("b_fs_yx_fsv16").at_rank(3).name(3), "b_fs_x_fsv16");
  EXPECT_EQ(NamedLayout("yxfb").at_rank(5).name(5), "zyxfb");
}

TEST(Layout, ANameThatSpellsNoLayoutIsRefused) {
  for (const char* name : {"", "nchw", "bfy", "bfyxf", "b_f_yx_fsv16", "b_fs_yx", "b_fs_yx_fsv0", "b_fs_yx_fsv99999",
                           "ofyx", "io_rotate_180"}) {
    EXPECT_THROW(NamedLayout{name}, UsageError) << name;
  }
}

Layout random_layout(Random& random, int rank) {
  std::vector<Layout::Level> levels;
  for (const int axis : random.permutation(rank)) levels.push_back({axis});
  for (int blocks = random.below(4); blocks > 0; --blocks) levels.push_back({random.below(rank), random.between(2, 4)});
  const Layout layout(levels, random.below(3) * 2);
  return random.below(4) == 0 ? layout.rotated(rank) : layout;
}

TEST(Layout, EachPlaceInStorageIsOneElementOrPadding) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const int rank = 1 + random.below(4);
    const Shape shape = random.list(rank, 1, 6);
    const Layout layout = random_layout(random, rank);
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + layout.name(rank) + " of " + to_string(shape));

    const int64_t size = layout.size(shape);
    const Index offset = layout.offset(shape, coordinates_of(shape));
    std::map<int64_t, Position> elements;
    for (const Position& at : positions_of(shape)) ASSERT_TRUE(elements.emplace(offset.evaluate(at), at).second);
    ASSERT_GE(elements.begin()->first, 0);
    ASSERT_LT(elements.rbegin()->first, size);

    const Coordinates inverse = layout.position(shape, Index::variable(0, size));
    for (int64_t place = 0; place < size; ++place) {
      const Position at = evaluate(inverse, {place});
      ASSERT_TRUE(elements.contains(place) ? at == elements[place] : !contains(shape, at)) << "at offset " << place;
    }
  }
}

TEST(Layout, ASwizzleSpreadsAColumnOverAllBanks) {
  const Shape shape{16, 64};
  const Layout layout({{0}, {1}}, 8);
  const Index offset = layout.offset(shape, coordinates_of(shape));
  for (const Position& at : positions_of(shape)) {
    ASSERT_EQ(offset.evaluate(at), at[0] * 64 + ((at[1] / 8) ^ (at[0] % 8)) * 8 + at[1] % 8);
  }
  EXPECT_EQ(layout.name(2), "bf_swizzled");
}

TEST(Layout, ADiagonalPutsEachGroupUnderItsOwnChannels) {
  const Shape shape{16, 2};
  const Layout layout = Layout({{0}, {1}, {1, 8}}).diagonal(2, 8);
  const Index offset = layout.offset(shape, coordinates_of(shape));
  const Coordinates inverse = layout.position(shape, Index::variable(0, layout.size(shape)));
  for (const Position& at : positions_of(shape)) {
    ASSERT_EQ(offset.evaluate(at), at[0] * 8 + at[0] % 8 / 2 * 2 + at[1]);
    ASSERT_EQ(evaluate(inverse, {offset.evaluate(at)}), at);
  }
  EXPECT_FALSE(contains(shape, evaluate(inverse, {2 * 8})));
}

TEST(Layout, AnAlignedInnermostAxisKeepsConstantStrides) {
  const Shape shape{2, 20, 3, 5};
  const Layout layout = Layout::innermost(4, 1, 8);
  EXPECT_EQ(layout.size(shape), 2 * 3 * 5 * 24);
  EXPECT_EQ(layout.offset(shape, coordinates_of(shape)).strides(4), (std::vector<int64_t>{360, 1, 120, 24}));
}

TEST(Layout, RowOrderFitsAnyRankAndOthersTheirOwn) {
  EXPECT_EQ(Layout({{0}, {1}, {2}}), Layout());
  EXPECT_TRUE(Layout().fits_rank(0));
  EXPECT_TRUE(Layout::innermost(4, 1).fits_rank(4));
  EXPECT_FALSE(Layout::innermost(4, 1).fits_rank(3));
  EXPECT_EQ(Layout().size({}), 1);
  EXPECT_EQ(Layout::innermost(2, 0, 4).size({3, 0}), 0);
}

}  // namespace
}  // namespace infer
