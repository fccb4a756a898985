#pragma once

#include <atomic>
#include <infer/infer.hpp>
#include <string>
#include <vector>

namespace engine_tests {

using Floats = std::vector<float>;

/// The bytes of a model whose graph is `text`, in ONNX's text syntax.
std::string model_bytes(const std::string& text);
infer::Model model_of(const std::string& text);

/// y = 2x + 1, for vectors of any length.
infer::Model affine_model();
/// sum = total + x, and twice that.
infer::Model accumulator_model();

Floats counting(size_t count, float first = 0);
Floats affine(Floats values);
infer::Input vector_input(const std::string& name, const Floats& values);
Floats floats_of(const infer::Tensor& tensor);

/// Options whose log counts the builds that end.
infer::Options counting_builds(std::atomic<int>& builds);

template <class Failure>
std::string failure_of(const auto& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

}  // namespace engine_tests
