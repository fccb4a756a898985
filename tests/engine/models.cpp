#include "models.hpp"

#include <gtest/gtest.h>
#include <onnx/defs/parser.h>

#include <numeric>

namespace engine_tests {

std::string model_bytes(const std::string& text) {
  const std::string whole = R"(<ir_version: 8, opset_import: ["" : 17], producer_name: "tests",
                                metadata_props: ["author" : "nobody"]> model )" +
                            text;
  onnx::ModelProto model;
  const onnx::Common::Status status = onnx::OnnxParser::Parse(model, whole.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model.SerializeAsString();
}

infer::Model model_of(const std::string& text) {
  const std::string bytes = model_bytes(text);
  return {bytes.data(), bytes.size()};
}

infer::Model affine_model() {
  return model_of("(float[n] x) => (float[n] y) <float one = {1}> { twice = Add(x, x)  y = Add(twice, one) }");
}

infer::Model accumulator_model() {
  return model_of(R"((float[n] x, float[n] total) => (float[n] sum, float[n] twice) {
    sum = Add(total, x)  twice = Add(sum, sum) })");
}

Floats counting(size_t count, float first) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Floats affine(Floats values) {
  for (float& value : values) value = 2 * value + 1;
  return values;
}

infer::Input vector_input(const std::string& name, const Floats& values) {
  return {name, values.data(), {std::ssize(values)}};
}

Floats floats_of(const infer::Tensor& tensor) { return {tensor.data<float>(), tensor.data<float>() + tensor.size()}; }

infer::Options counting_builds(std::atomic<int>& builds) {
  infer::Options options;
  options.log([&](infer_severity severity, const char* message) {
    if (severity == INFER_LOG_PROGRESS && *message == 0) ++builds;
  });
  return options;
}

}  // namespace engine_tests
