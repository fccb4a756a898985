#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/data/data_type.hpp"

namespace infer {

/// `FILE`, `NAME=FILE` or `NAME:=VALUE`.
struct Argument {
  std::string name;  ///< Empty for the next tensor that nothing else fills.
  std::filesystem::path file;
  std::optional<Scalar> constant;
};

/// Tells the three forms apart, given the `names` of the tensors that can be filled. An existing file's path is
/// always that file. Throws a UsageError for a file or a name that does not exist.
std::vector<Argument> parse_arguments(const std::vector<std::string>& texts, const std::vector<std::string>& names);

}  // namespace infer
