#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace infer {

/// Built programs on disk, a file each. Processes can share the folder, and whatever goes wrong with it only costs
/// time.
class ProgramCache {
 public:
  /// Without a folder it holds nothing.
  explicit ProgramCache(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  bool is_enabled() const { return folder_.has_value(); }
  /// `key` holds all that the binary depends on.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view binary) const;

 private:
  std::optional<std::filesystem::path> folder_;
};

}  // namespace infer
