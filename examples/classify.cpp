// Names the digit in a file of 28 by 28 floats: classify_cpp digits.onnx seven.bin

#include <algorithm>
#include <array>
#include <fstream>
#include <infer/infer.hpp>
#include <iostream>

int main(int count, char** arguments) try {
  std::array<float, 28 * 28> pixels{};
  if (count != 3 ||
      !std::ifstream(arguments[2], std::ios::binary).read(reinterpret_cast<char*>(pixels.data()), sizeof pixels)) {
    std::cerr << "usage: " << arguments[0] << " MODEL PIXELS\n";
    return 2;
  }

  const infer::Engine engine(arguments[1]);
  const infer::Result result = engine.run({{engine.inputs()[0].name, pixels.data(), {1, 1, 28, 28}}});

  const float* scores = result[0].second.data<float>();
  std::cout << std::max_element(scores, scores + 10) - scores << '\n';
  return 0;
} catch (const infer::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return error.status();
}
