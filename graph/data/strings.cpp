#include "graph/data/strings.hpp"

#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "graph/error.hpp"

namespace infer {
namespace {

struct StringPool {
  struct Entry {
    std::string text;
    int64_t claims = 0;
    bool is_permanent = false;
  };

  std::mutex mutex;
  std::unordered_map<int64_t, Entry> entries{{0, {.is_permanent = true}}};
  std::unordered_map<std::string_view, int64_t> numbers{{"", 0}};
  int64_t last_number = 0;
};

/// Never destroyed, since a program's own static objects may hold claims.
StringPool& pool() {
  static StringPool& instance = *new StringPool;
  return instance;
}

std::shared_ptr<StringScope::Claims>& current_claims() {
  thread_local std::shared_ptr<StringScope::Claims> claims;
  return claims;
}

}  // namespace

struct StringScope::Claims {
  std::unordered_set<int64_t> numbers;

  ~Claims() {
    if (numbers.empty()) return;
    const std::scoped_lock lock(pool().mutex);
    for (const int64_t number : numbers) {
      StringPool::Entry& entry = pool().entries.at(number);
      if (--entry.claims > 0 || entry.is_permanent) continue;
      pool().numbers.erase(entry.text);
      pool().entries.erase(number);
    }
  }
};

StringScope::StringScope() : outer_(std::exchange(current_claims(), std::make_shared<Claims>())) {}
StringScope::~StringScope() { current_claims() = std::move(outer_); }
std::shared_ptr<const void> StringScope::keep() { return current_claims(); }

int64_t number_of_string(std::string_view text) {
  auto& [mutex, entries, numbers, last_number] = pool();
  const std::scoped_lock lock(mutex);
  auto found = numbers.find(text);
  if (found == numbers.end()) {
    const std::string& kept = entries[++last_number].text = text;
    found = numbers.emplace(kept, last_number).first;
  }
  StringPool::Entry& entry = entries.at(found->second);
  if (!current_claims()) {
    entry.is_permanent = true;
  } else if (current_claims()->numbers.insert(found->second).second) {
    ++entry.claims;
  }
  return found->second;
}

std::string_view string_of_number(int64_t number) {
  const std::scoped_lock lock(pool().mutex);
  const auto found = pool().entries.find(number);
  if (found == pool().entries.end()) throw ModelError("a tensor of strings holds a number instead");
  return found->second.text;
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
