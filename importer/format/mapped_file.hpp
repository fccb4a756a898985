#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace infer {

/// Bytes, and what keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// A file's bytes, which the system reads as they are touched. Failures are ModelErrors.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const SharedBytes& contents() const { return contents_; }
  /// Writing to the file would change the bytes, or take them away. To delete or replace it does no harm.
  void require_unchanged() const;

 private:
  std::filesystem::path path_;
  SharedBytes contents_;
  uint64_t inode_ = 0;
  int64_t modified_ns_ = 0;
};

}  // namespace infer
