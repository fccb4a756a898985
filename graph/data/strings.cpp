#include "graph/data/strings.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "graph/error.hpp"

namespace infer {
namespace {

struct Pool {
  std::mutex mutex;
  std::deque<std::string> texts{""};
  std::unordered_map<std::string_view, int64_t> numbers{{"", 0}};
};

Pool& pool() {
  static Pool instance;
  return instance;
}

}  // namespace

int64_t number_of_string(std::string_view text) {
  auto& [mutex, texts, numbers] = pool();
  const std::scoped_lock lock(mutex);
  if (const auto found = numbers.find(text); found != numbers.end()) return found->second;
  const int64_t number = std::ssize(texts);
  numbers.emplace(texts.emplace_back(text), number);
  return number;
}

std::string_view string_of_number(int64_t number) {
  const std::scoped_lock lock(pool().mutex);
  if (number < 0 || number >= std::ssize(pool().texts)) throw ModelError("a tensor of strings holds a number instead");
  return pool().texts[number];
}

Tensor string_tensor(Shape shape, const std::vector<std::string>& texts) {
  if (element_count(shape) != std::ssize(texts)) {
    throw ModelError("{} strings do not fill the shape {}", texts.size(), to_string(shape));
  }
  return Tensor::generate(DataType::String, std::move(shape), [&](int64_t at) { return number_of_string(texts[at]); });
}

std::vector<std::string> strings_of(const Tensor& tensor) {
  if (tensor.type() != DataType::String) throw ModelError("it needs strings, not {}", name_of(tensor.type()));
  std::vector<std::string> texts;
  for (const int64_t number : tensor.integers()) texts.emplace_back(string_of_number(number));
  return texts;
}

}  // namespace infer
