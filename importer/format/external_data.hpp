#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>

namespace infer {

/// Bytes, and what keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// The files beside a model that hold its tensors. Each is mapped once.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// Throws a ModelError if the file is missing, too short, or outside the model's folder.
  SharedBytes read(const std::string& location, int64_t offset, int64_t length);

 private:
  std::filesystem::path resolve(const std::filesystem::path& location) const;

  std::filesystem::path model_;
  std::map<std::string, SharedBytes> files_;
};

}  // namespace infer
