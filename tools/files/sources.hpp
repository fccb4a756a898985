#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <utility>

namespace infer {

/// The files that a command reads, and so must not write. They are known by what they are, whichever path or link
/// leads to them.
class Sources {
 public:
  /// A file, or a folder with all that is in it. A path that leads to neither is ignored.
  void add(const std::filesystem::path& path);
  /// Throws a UsageError if writing there would replace one of them.
  void protect_from(const std::filesystem::path& destination) const;

 private:
  std::set<std::pair<uint64_t, uint64_t>> files_;  ///< The numbers of their devices and their inodes.
};

}  // namespace infer
