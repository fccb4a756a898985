#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/data/tensor.hpp"

// An element of a string tensor is a number that stands for its text for as long as the process lives. Equal texts have
// equal numbers, so whatever moves or compares integers does the same for strings. The empty text is 0.

namespace infer {

int64_t number_of_string(std::string_view text);
/// Throws a ModelError for a number that no text has.
std::string_view string_of_number(int64_t number);

Tensor string_tensor(Shape shape, const std::vector<std::string>& texts);
/// Throws a ModelError unless the tensor holds strings.
std::vector<std::string> strings_of(const Tensor& tensor);

}  // namespace infer
