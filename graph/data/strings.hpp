#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/data/tensor.hpp"

// An element of a string tensor is a number that stands for its text. Equal texts have equal numbers, so whatever moves
// or compares integers does the same for strings. The empty text is 0.

namespace infer {

/// The number lasts as long as this thread's StringScope, or without one, as long as the process.
int64_t number_of_string(std::string_view text);
/// Throws a ModelError for a number that no text has.
std::string_view string_of_number(int64_t number);

Tensor string_tensor(Shape shape, const std::vector<std::string>& texts);
/// Throws a ModelError unless the tensor holds strings.
std::vector<std::string> strings_of(const Tensor& tensor);

/// Frees the texts that its thread numbers meanwhile, once no other scope needs them. No number is used again.
class StringScope {
 public:
  StringScope();
  StringScope(const StringScope&) = delete;
  StringScope& operator=(const StringScope&) = delete;
  ~StringScope();

  /// Makes the texts of this thread's scope, if it has one, last as long as the result.
  static std::shared_ptr<const void> keep();

  struct Claims;

 private:
  std::shared_ptr<Claims> outer_;
};

}  // namespace infer
