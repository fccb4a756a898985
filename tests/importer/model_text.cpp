#include "model_text.hpp"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <onnx/defs/parser.h>

#include <fstream>

#include "graph/error.hpp"

namespace infer {

std::string model_bytes(const std::string& text, const std::string& patch) {
  const std::string whole = R"(<ir_version: 8, opset_import: ["" : 17, "local" : 1]> model )" + text;
  onnx::ModelProto model;
  const onnx::Common::Status status = onnx::OnnxParser::Parse(model, whole.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(patch, model.mutable_graph()));
  return model.SerializeAsString();
}

std::filesystem::path fresh_folder() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  auto folder = std::filesystem::current_path() / "scratch" / test.test_suite_name() / test.name();
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

std::filesystem::path write_bytes(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

Graph import_file(const std::filesystem::path& path) {
  const Model model(path);
  ImportRequest request{.most_nodes = 1000};
  for (const PortDeclaration& port : model.inputs()) {
    Shape shape;
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>{}))
      shape.push_back(dimension.extent.value_or(1));
    request.inputs.push_back({port.name, shape});
  }
  return model.import(request);
}

Graph import_text(const std::string& text, const std::string& patch) {
  return import_file(write_bytes(fresh_folder() / "model.onnx", model_bytes(text, patch)));
}

std::string complaint(const std::function<void()>& action) {
  try {
    action();
  } catch (const ModelError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace infer
