#include "gpu_backend/codegen/lifting.hpp"

#include <gtest/gtest.h>

#include <bit>

namespace infer {
namespace {

using Table = std::vector<uint64_t>;

LiftedSnippet lift(Lifter& lifter, const std::string& text, const std::string& subject = "node") {
  return lifter.lift({.text = text}, subject, 1);
}

TEST(Lifter, LiftsOnlyWhatDiffersAndSharesEqualEntries) {
  Lifter lifter;
  const std::string first = "in0[v1 / 5u * 64u + v1 % 5u + 10ul] * 2.00000000e-01f";
  EXPECT_EQ(lift(lifter, first).snippet.text, first);
  const LiftedSnippet second = lift(lifter, "in0[v1 / 4u * 64u + v1 % 4u + 8ul] * 2.50000000e-01f");
  EXPECT_EQ(second.snippet.text, "in0[v1 / number0 * 64u + v1 % number0 + number1] * number2");
  EXPECT_EQ(second.table, (Table{4, 8, std::bit_cast<uint32_t>(0.25F)}));
  // A size that happens to equal a fixed number changes nothing.
  EXPECT_EQ(lift(lifter, "in0[v1 / 64u * 64u + v1 % 64u + 128ul] * 1.56250000e-02f").snippet, second.snippet);
  EXPECT_EQ(lift(lifter, first).snippet.text, first);
}

TEST(Lifter, PartsNumbersThatWereEqualByChance) {
  Lifter lifter;
  lift(lifter, "3u 3u 7u");
  EXPECT_EQ(lift(lifter, "4u 4u 7u").table, Table{4});
  EXPECT_EQ(lift(lifter, "5u 6u 7u").table, (Table{5, 6}));
  EXPECT_EQ(lift(lifter, "4u 4u 7u").table, (Table{4, 4}));
}

TEST(Lifter, LeavesPlainNumbersAndOtherSubjects) {
  Lifter lifter;
  lift(lifter, "float sums[4]; 3u");
  EXPECT_EQ(lift(lifter, "float sums[8]; 5u").table, Table{});
  EXPECT_EQ(lift(lifter, "float sums[4]; 5u", "other node").table, Table{});
}

TEST(Lifter, LiftsSizesButNoOtherDefinitions) {
  const auto with = [](int64_t rows, int64_t tile) {
    Snippet snippet;
    snippet.define_size("ROWS", rows);
    snippet.define("TILE", tile);
    return snippet;
  };
  Lifter lifter;
  lifter.lift(with(10, 4), "node", 1);
  EXPECT_EQ(lifter.lift(with(11, 4), "node", 1).snippet.definitions.at("ROWS"), "number0");
  EXPECT_EQ(lifter.lift(with(12, 8), "node", 1).snippet, with(12, 8));
}

}  // namespace
}  // namespace infer
