#include "graph/analysis/region.hpp"

#include <gtest/gtest.h>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

using Values = std::vector<ValueId>;

Value stored(Value value) {
  value.builder().graph()[value.id()].is_stored = true;
  return value;
}

class Regions : public testing::Test {
 protected:
  Value input(const Shape& shape) { return stored(builder.input("input", DataType::F32, shape)); }

  Builder builder;
  Graph& graph = builder.graph();
};

TEST_F(Regions, OverwriteOnlyWhatTheyReadInStep) {
  const Value image = input({1, 4, 4});
  const Value other = input({1, 4, 4});
  const Value row = input({1, 1, 4});
  const Value product = conv(image, input({4, 4, 3}), {.pads = {1}}, {1});
  const auto overwrites = [&](Value root, Value operand) {
    return can_overwrite(graph, region_of(graph, stored(root).id()), operand.id());
  };
  EXPECT_TRUE(overwrites(maximum(product + other * 2, other), other));
  EXPECT_FALSE(overwrites(product + image, image));
  EXPECT_FALSE(overwrites(product + row, row));
  EXPECT_FALSE(overwrites(other + transpose(other * 2, {0, 2, 1}), other));
  EXPECT_FALSE(overwrites(other - reduce(Function::Add, other, {2}, true), other));

  graph[other.id()].storage.layout = Layout::innermost(3, 1);
  EXPECT_FALSE(overwrites(product + other, other));
  graph[image.id()].storage.type = DataType::F16;
  EXPECT_FALSE(overwrites(image * 2, image));
}

TEST_F(Regions, ReachBackToStoredValues) {
  const Value image = input({1, 4, 5});
  const Value weights = input({4, 4, 3});
  builder.begin_origin({"convolution", "Conv"});
  const Value product = conv(image, weights, {.pads = {1}}, {1});
  builder.begin_origin({"shortcut", "Add"});
  const Value sum = stored(product + image);
  const Value total = stored(reduce(Function::Add, sum, {2}, false));

  const std::vector<Region> regions = regions_of(graph);
  ASSERT_EQ(regions.size(), 2);
  EXPECT_EQ(regions[0].members, (Values{product.id(), sum.id()}));
  EXPECT_EQ(regions[0].inputs, (Values{image.id(), weights.id()}));
  EXPECT_EQ(regions[0].products, Values{product.id()});
  EXPECT_EQ(regions[1].inputs, Values{sum.id()});
  EXPECT_EQ(regions[1].reductions, Values{total.id()});

  const std::vector<Origin> origins = origins_of(graph, regions[0]);
  ASSERT_EQ(origins.size(), 2);
  EXPECT_EQ(origins[0].name + " " + origins[1].name, "convolution shortcut");
  EXPECT_EQ(work_of(graph, regions[0]).operations, 2 * 20 * 12);
  EXPECT_EQ(work_of(graph, regions[0]).bytes, (20 + 48 + 20) * 4);
}

TEST_F(Regions, EachComputeAValueThatIsNotStored) {
  const Value shared = exp(input({3}));
  const Value square = stored(shared * shared);
  const Value root = stored(sqrt(shared));
  EXPECT_EQ(region_of(graph, square.id()).members, (Values{shared.id(), square.id()}));
  EXPECT_EQ(region_of(graph, root.id()).members, (Values{shared.id(), root.id()}));

  const Uses uses(graph);
  EXPECT_EQ(uses.readers(shared.id()), (Values{square.id(), root.id()}));
  EXPECT_FALSE(uses.is_single(shared.id()));
}

TEST_F(Regions, FindAStoredElementThroughViewsAndItsLayout) {
  const Value matrix = input({3, 5});
  graph[matrix.id()].storage.layout = Layout::innermost(2, 0, 4);
  const auto element = stored_element(graph, slice(matrix, 1, 1, 2, 2).id(), {2, 1});
  ASSERT_TRUE(element);
  EXPECT_EQ(element->value, matrix.id());
  EXPECT_EQ(element->offset, 3 * 4 + 2);

  EXPECT_FALSE(stored_element(graph, pad(matrix, {1, 0}, {0, 0}, 0.0).id(), {0, 0}));
  EXPECT_FALSE(stored_element(graph, exp(matrix).id(), {0, 0}));
}

}  // namespace
}  // namespace infer
