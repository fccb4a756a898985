#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace infer {

/// Built programs and saved plans on disk, a file each. Processes can share the folder, and whatever goes wrong with it
/// only costs time.
class ProgramCache {
 public:
  /// Without a folder it holds nothing. Past `most_bytes`, the programs that were used longest ago go.
  explicit ProgramCache(std::optional<std::filesystem::path> folder, int64_t most_bytes = int64_t{1} << 30)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  bool is_enabled() const { return folder_.has_value(); }
  /// `key` holds all that the binary depends on.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view binary) const;

 private:
  std::optional<std::filesystem::path> folder_;
  int64_t most_bytes_;
};

}  // namespace infer
