#include <fmt/core.h>
#include <gmock/gmock.h>

#include "graph/analysis/evaluator.hpp"
#include "model_text.hpp"

namespace infer {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// A model whose output is the initializer "w", which a patch supplies.
constexpr const char* kWeightsAsOutput = "() => (float[2] y) { y = Identity(w) }";

std::vector<double> constant_output(const Graph& graph) { return evaluate(graph, {}).at(0).doubles(); }

std::string refusal(const std::string& text, const std::string& patch = "") {
  return complaint([&] { import_text(text, patch); });
}

TEST(Model, SortsNodesAndKeepsTheirNames) {
  const Graph graph = import_text("(float[2] x) => (float[2] y) { y = Neg(z) z = Abs(x) }");
  const Node& last = graph[graph.outputs.at(0).value];
  EXPECT_EQ(last.name, "y");
  EXPECT_EQ(graph[last.inputs.at(0)].name, "z");
  EXPECT_EQ(graph.origins.at(last.origins.at(0)).operator_type, "Neg");
}

TEST(Model, FoldsShapeArithmeticIntoOneView) {
  const Graph graph = import_text(R"((float[2,3,4] x) => (float[2,4] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
      shape = Shape(x)  rows = Gather(shape, first)  target = Concat<axis=0>(rows, rest)  flat = Reshape(x, target)
      every_third = Constant<value_ints=[1, 4, 7, 10]>()  y = Gather<axis=1>(flat, every_third) })");
  ASSERT_EQ(graph.size(), 2);
  EXPECT_TRUE(graph[1].is<View>());
}

TEST(Model, ListsEveryUnsupportedOperator) {
  EXPECT_THAT(refusal(R"((float[2] x, bool c) => (float[2] y) { a = Foo(x)  b = Foo(a)
      y = If<then_branch = yes () => (float[2] t) { t = local.Bar(b) }>(c) })"),
              AllOf(HasSubstr(R"(Foo (opset 17), in node "a" and 1 more)"), HasSubstr("local.Bar (opset 1)")));
}

TEST(Model, ListsWhatItCannotDoOfTheOperatorsThatItHas) {
  EXPECT_THAT(refusal(R"((float[2] x) => (float[2] y) {
      a = com.microsoft.MatMulNBits<weight_prepacked=1>(x, x, x)  b = com.microsoft.Gelu<novel=1>(x)
      c = Pad<mode="spiral">(x)  d = Abs(x, x)  y = Foo(x) })"),
              AllOf(HasSubstr("weight_prepacked cannot be 1"), HasSubstr("the attribute novel is not supported"),
                    HasSubstr(R"(mode cannot be "spiral")"), HasSubstr("input 1 is not supported"), HasSubstr("Foo")));
}

TEST(Model, SaysWhatAFileIsInstead) {
  const std::string whole = model_bytes("(float[2] x) => (float[2] y) { y = Abs(x) }");
  const std::vector<std::pair<std::string, std::string>> files{
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "Git LFS pointer"},
      {"\n<!DOCTYPE html><html></html>", "web page"},
      {"PK\3\4 archive", "zip archive"},
      {whole.substr(0, whole.size() / 2), "cut short"}};
  for (const auto& file : files) {
    EXPECT_THAT(complaint([&] { import_file(write_bytes(fresh_folder() / "model.onnx", file.first)); }),
                HasSubstr(file.second));
  }
}

TEST(Model, NamesTheNodeAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> bodies{
      {"y = Abs(z) z = Abs(y)", R"(node "y" (Abs) depends on a cycle)"},
      {"y = Abs(z)", R"(node "y" (Abs): nothing defines the tensor "z")"},
      {"y = Abs(x) y = Neg(x)", "already defined"},
      {"y = Add(x)", "input 1 is missing"},
      {"y, z = Abs(x)", "it gives 1 outputs, not 2"},
      {"y = Softmax<axis=3>(x)", "there is no axis 3 among 3 axes"},
      {"y = Softmax<axis=1.5>(x)", "the attribute axis has the wrong type"},
      {"y = Transpose<perm=[0,1,1]>(x)", "axis 1 is named twice"},
      {"y = MaxPool<kernel_shape=[2], strides=[0]>(x)", "strides cannot be 0"},
      {"y = MaxPool<kernel_shape=[9]>(x)", "a window of 9 does not fit"},
      {R"(y = MaxPool<kernel_shape=[2], auto_pad="FULL">(x))", R"(auto_pad cannot be "FULL")"},
      {"y = Cast<to=14>(x)", "complex"},
      {"i = Constant<value_int=-3>() y = Gather(x, i)", "the index -3 lies outside an extent of 2"},
      {"s = Constant<value_ints=[4294967296, 4294967296]>() y = ConstantOfShape(s)", "too many elements"},
      {"s = Cast<to=7>(x) y = Reshape(x, s)", "depends on the values of an input"}};
  for (const auto& [body, cause] : bodies) {
    EXPECT_THAT(refusal(fmt::format("(float[2,3,4] x) => (float[2] y) {{ {} }}", body)), HasSubstr(cause));
  }
}

TEST(Model, RefusesSizesThatOverflow) {
  const std::vector<std::pair<std::string, std::string>> bodies{
      {"s = Constant<value_ints=[-9223372036854775808]>() y = ConstantOfShape(s)", "negative"},
      {"y = ConvTranspose<strides=[16777216]>(x, w)", "too many elements"},
      {R"(y = ConvTranspose<strides=[2147483647], auto_pad="SAME_UPPER">(x, w))", "too many elements"},
      {"y = MaxUnpool<kernel_shape=[1], strides=[2147483647]>(x, x)", "too many elements"},
      {R"(s = Constant<value_ints=[1, 1, 1]>() y = Resize<mode="linear", antialias=1>(x, , , s))", "1000 nodes"},
      {"s = Constant<value_ints=[1, 1, 16777216]>() y = Resize(w, , , s)", "1000 nodes"}};
  for (const auto& [body, cause] : bodies) {
    EXPECT_THAT(refusal(fmt::format("(float[1,1,70368744177664] x, float[1,1,1] w) => (float[2] y) {{ {} }}", body)),
                HasSubstr(cause));
  }
}

TEST(Model, RefusesWhatNeverEnds) {
  EXPECT_THAT(refusal(R"((float[2] x) => (float[2] y) { y = local.F(x) }
      <domain: "local", opset_import: ["local" : 1]> F (a) => (b) { b = local.F(a) })"),
              HasSubstr("nest more than 64 deep"));
  EXPECT_THAT(refusal(R"((float[2] x) => (float[2] y) <bool go = {1}, int64 trips = {9223372036854775807}> {
      y = Loop<body = step (int64 i, bool c, float[2] a) => (bool c, float[2] a) {}>(trips, go, x) })"),
              HasSubstr("more than 1000 nodes"));
}

TEST(Model, ChecksDataAgainstItsShape) {
  EXPECT_THAT(refusal(kWeightsAsOutput, R"(initializer { name: "w" data_type: 1 dims: 2 raw_data: "abcd" })"),
              HasSubstr(R"(tensor "w": it holds 4 bytes, but f32 2 needs 8)"));
  EXPECT_THAT(refusal(kWeightsAsOutput, R"(initializer { name: "w" data_type: 1 dims: -2 })"), HasSubstr("negative"));
}

TEST(Model, FillsInSparseInitializers) {
  const auto sparse = [](const std::string& indices) {
    return fmt::format(R"(sparse_initializer {{ dims: [2, 2] indices {{ data_type: 7 {} }}
        values {{ name: "w" data_type: 1 dims: 2 float_data: [5, 6] }} }})",
                       indices);
  };
  for (const char* indices : {"dims: 2 int64_data: [1, 2]", "dims: [2, 2] int64_data: [0, 1, 1, 0]"}) {
    EXPECT_THAT(constant_output(import_text(kWeightsAsOutput, sparse(indices))), ElementsAre(0, 5, 6, 0));
  }
  EXPECT_THAT(refusal(kWeightsAsOutput, sparse("dims: 2 int64_data: [1, 4]")), HasSubstr("outside its shape"));
}

TEST(LargeModel, IsMappedAndNoticesBeingOverwritten) {
  constexpr int64_t kCount = 33 << 20;
  std::string elements(kCount, 'a');
  elements.back() = 'z';
  const std::string patch =
      fmt::format(R"(initializer {{ name: "w" data_type: 2 dims: {} raw_data: "{}" }})", kCount, elements);
  const auto path = write_bytes(fresh_folder() / "model.onnx", model_bytes(kWeightsAsOutput, patch));
  const Model model(path);
  const Graph graph = model.import({.outputs = {"w"}});
  const Tensor weights = graph[graph.outputs.at(0).value].as<Constant>()->tensor;
  EXPECT_EQ(to_integer(weights.at(0)), 'a');
  EXPECT_EQ(to_integer(weights.at(kCount - 1)), 'z');

  write_bytes(path, "another model");
  EXPECT_THAT(complaint([&] { model.import({}); }), HasSubstr("has been written to"));
}

TEST(Model, FindsTheNodesBeforeDurations) {
  const std::string text = R"((float[1, 4] x, float[4, 4] w) => (int64[1, 1] frames, float[1, 4] other) {
    measured = Relu(x) all = Size(measured) scale = Cast<to = 1>(all)
    hidden = MatMul(x, w) spans = Mul(hidden, scale) whole = Ceil(spans) count = Cast<to = 7>(whole)
    frames = ReduceSum(count)
    apart = Exp(hidden) other = Round(apart)
  })";
  const Model model(write_bytes(fresh_folder() / "model.onnx", model_bytes(text)));
  EXPECT_EQ(model.nodes_before_durations(), (std::set<std::string>{"hidden", "scale", "spans", "whole"}));
}

class ExternalData : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_ / "model");
    write_bytes(folder_ / "model" / "weights", "\1\2\3\4");
    write_bytes(folder_ / "private", "\5\6\7\10");
  }

  const std::filesystem::path& folder() const { return folder_; }

  std::filesystem::path model(const std::string& location, const std::string& offset = "0") const {
    const std::string patch = fmt::format(R"(initializer {{ name: "w" data_type: 2 dims: 2 data_location: EXTERNAL
        external_data [{{ key: "location" value: "{}" }}, {{ key: "offset" value: "{}" }}] }})",
                                          location, offset);
    return write_bytes(folder_ / "model" / "model.onnx", model_bytes(kWeightsAsOutput, patch));
  }

 private:
  std::filesystem::path folder_ = fresh_folder();
};

TEST_F(ExternalData, IsReadFromItsOffset) {
  EXPECT_THAT(constant_output(import_file(model("weights", "1"))), ElementsAre(2, 3));
}

TEST_F(ExternalData, FollowsTheLinksOfADownloadCache) {
  std::filesystem::create_directory(folder() / "snapshot");
  std::filesystem::create_symlink(model("linked"), folder() / "snapshot" / "model.onnx");
  std::filesystem::create_symlink("../model/weights", folder() / "snapshot" / "linked");
  EXPECT_THAT(constant_output(import_file(folder() / "snapshot" / "model.onnx")), ElementsAre(1, 2));
}

TEST_F(ExternalData, MustBeThereAndWhole) {
  EXPECT_THAT(complaint([&] { import_file(model("lost")); }), HasSubstr("missing"));
  EXPECT_THAT(complaint([&] { import_file(model("weights", "3")); }), HasSubstr("cut short"));
  EXPECT_THAT(complaint([&] { import_file(model("weights", "1x")); }), HasSubstr("no number"));
}

TEST_F(ExternalData, StaysInsideTheModelsFolder) {
  std::filesystem::create_symlink("../private", folder() / "model" / "link");
  for (const std::string& location : std::vector<std::string>{"../private", folder() / "private", "link"}) {
    EXPECT_THAT(complaint([&] { import_file(model(location)); }), HasSubstr("outside the model's folder"));
  }
}

}  // namespace
}  // namespace infer
