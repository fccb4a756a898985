#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "importer/format/mapped_file.hpp"

namespace infer {

/// The files beside a model that hold its tensors. Each is mapped once.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// Throws a ModelError if the file is missing, too short, or outside the model's folder.
  SharedBytes read(const std::string& location, int64_t offset, int64_t length);
  /// Those that have been read.
  std::vector<MappedFile> files() const;

 private:
  std::filesystem::path resolve(const std::filesystem::path& location) const;

  std::filesystem::path model_;
  std::map<std::string, MappedFile> files_;
};

}  // namespace infer
