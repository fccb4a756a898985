#include <gmock/gmock.h>

#include <functional>

#include "graph/analysis/verifier.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

using enum DataType;
using testing::HasSubstr;

/// The message of the `Failure` that `action` throws, or nothing.
template <class Failure = ModelError>
std::string complaint(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "";
}

TEST(Builder, FoldsSmallConstantsAndLeavesLargeOnesToTheDevice) {
  Builder builder;
  const Value small = iota(builder, {3}, Index::variable(0, 3)) * 2;
  ASSERT_TRUE(small.node().is<Constant>());
  EXPECT_EQ(small.constant(), Tensor::of_integers({3}, {0, 2, 4}));

  const Value large = broadcast(small, {10000, 3}) + 1;
  EXPECT_TRUE(large.node().is(Function::Add));
  EXPECT_EQ(large.constant().value().integers().back(), 5);
  EXPECT_EQ((small + builder.input("input", I64, {3})).constant(), std::nullopt);
}

TEST(Builder, DropsDeadNodesButKeepsInputs) {
  Builder builder;
  const Value unused = builder.input("unused", F32, {2});
  exp(unused);
  builder.output("root", sqrt(builder.input("used", F32, {2})));
  const Graph graph = std::move(builder).finish();
  ASSERT_EQ(graph.size(), 3);
  EXPECT_EQ(graph.inputs[1].value, 1);
  EXPECT_EQ(graph.outputs[0].value, 2);
  EXPECT_EQ(graph[2].inputs, std::vector<ValueId>{1});
}

TEST(Builder, AMergedViewKeepsBothOrigins) {
  Builder builder;
  const Value input = builder.input("input", F32, {2, 3});
  builder.begin_origin({"first", "Transpose"});
  const Value turned = transpose(input, {1, 0});
  builder.begin_origin({"second", "Reshape"});
  EXPECT_EQ(reshape(turned, {6}).node().origins, (std::vector{0, 1}));
}

TEST(Builder, SaysWhyOperandsDoNotSuit) {
  Builder builder;
  const auto floats = [&](const Shape& shape) { return builder.input("floats", F32, shape); };
  const Value matrix = floats({2, 3});
  const Value image = floats({1, 4, 5});
  const Value whole = cast(matrix, I32);
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { matrix + floats({2}); }, "the shapes 2x3 and 2 do not broadcast"},
      {[&] { matrix + whole; }, "in add(f32 2x3, i32 2x3), the types do not match"},
      {[&] { exp(whole); }, "not defined for this type"},
      {[&] { where(matrix, matrix, 0); }, "the types do not match"},
      {[&] { reduce(Function::Add, matrix, {1, 1}, false); }, "repeat"},
      {[&] { reduce(Function::Add, matrix, {2}, false); }, "outside the shape 2x3"},
      {[&] { matmul(matrix, matrix); }, "the inner extents differ"},
      {[&] { matmul(matrix, floats({3})); }, "cannot multiply 2x3 by 3"},
      {[&] { conv(image, floats({2, 3, 1}), {}); }, "another number of input channels"},
      {[&] { conv(image, floats({3, 2, 1}), {.groups = 2}); }, "the groups do not divide"},
      {[&] { conv(image, floats({2, 4, 1}), {.groups = 0}); }, "the groups do not divide"},
      {[&] { conv(image, floats({2, 4, 6}), {}); }, "a window of 6 does not fit"},
      {[&] { conv(image, floats({2, 4, 1}), {.strides = {0}}); }, "strides cannot be 0"},
      {[&] { conv(image, floats({2, 4, 1}), {.dilations = {1, 1}}); }, "2 dilations do not suit 1"},
      {[&] { concat({matrix, floats({2, 4})}, 0); }, "the other axes differ"},
      {[&] { gather(matrix, {2, 3}, {0, std::nullopt}, {matrix}); }, "indices must be integers"},
      {[&] { floats({2, -1}); }, "negative extent"},
      {[&] { floats({1 << 30, 1 << 30, 1 << 30}); }, "too many elements"},
      {[&] { Tensor::of_floats({3}, {1, 2}); }, "needs 12 bytes, but holds 8"},
  };
  for (const auto& [action, message] : cases) EXPECT_THAT(complaint(action), HasSubstr(message));
}

TEST(Verifier, BlamesThePassThatBrokeAGraph) {
  const auto after = [](const std::function<void(Graph&)>& pass) {
    Builder builder;
    builder.output("result", sqrt(exp(builder.input("input", F32, {2, 3}))));
    Graph graph = std::move(builder).finish();
    pass(graph);
    return complaint<std::logic_error>([&] { verify(graph, "a pass"); });
  };
  EXPECT_EQ(after([](Graph&) {}), "");
  EXPECT_EQ(after([](Graph& graph) { graph[1].inputs = {2}; }),
            "after a pass, value %1 is invalid: it comes before one of its inputs");
  EXPECT_THAT(after([](Graph& graph) { graph[1].inputs = {0, 0}; }), HasSubstr("the number of operands"));
  EXPECT_THAT(after([](Graph& graph) { graph[1].shape = {3, 2}; }), HasSubstr("another shape"));
  EXPECT_THAT(after([](Graph& graph) { graph[1].type = F16; }), HasSubstr("the result's type"));
  EXPECT_THAT(after([](Graph& graph) { graph[1].storage.layout = Layout::innermost(4, 1); }),
              HasSubstr("another rank"));
  EXPECT_THAT(after([](Graph& graph) { graph[2].storage.type = F16; }), HasSubstr("\"result\" is not stored as"));
}

}  // namespace
}  // namespace infer
