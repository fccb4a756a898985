#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/data/tensor.hpp"

// Words and numbers as people type and read them.

namespace infer {

/// Without the white space around it.
std::string_view trimmed(std::string_view text);
/// Without the mark that some editors start UTF-8 with.
std::string_view without_byte_order_mark(std::string_view text);
/// Without the brackets around it, if it has them.
std::string_view unbracketed(std::string_view text);
/// The trimmed parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

std::optional<int64_t> parse_integer(std::string_view text);
/// An integer where the text is one, so that it stays exact. "true" and "false" are 1 and 0.
std::optional<Scalar> parse_number(std::string_view text);
/// "1x3x224x224", or with commas.
std::optional<Shape> parse_extents(std::string_view text);

/// "602,112".
std::string with_commas(int64_t number);
/// "3 files", "1 file".
std::string counted(int64_t number, std::string_view noun);
/// "\"a\", \"b\"".
std::string quoted_list(const std::vector<std::string>& names);

/// `name`, or else the first of name_1, name_2 and so on that is not `taken`. It then is.
std::string unique_name(const std::string& name, std::set<std::string>& taken);

/// The `name` of each item.
template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace infer
