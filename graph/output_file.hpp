#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

#include "graph/error.hpp"

// How every part of infer writes a file: outputs, tables, tuning and caches.

namespace infer {

/// A file could not take what was written to it.
class WriteError : public UsageError {
 public:
  using UsageError::UsageError;
};

/// A file that appears whole or not at all: it is written under another name, and takes its own on `commit`.
/// Devices and pipes are written directly.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::string_view bytes);
  /// Replaces the first bytes. Only `commit` may follow.
  void overwrite_start(std::string_view bytes);
  void commit();
  /// Where what has been appended so far can be read.
  const std::filesystem::path& flushed_draft();

 private:
  void check() const;

  std::filesystem::path path_;
  std::filesystem::path draft_;  ///< Empty where there is none to rename or remove.
  std::ofstream stream_;
};

/// Whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace infer
