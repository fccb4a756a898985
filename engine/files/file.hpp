#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/error.hpp"

// Files as bytes. Every failure is a UsageError that names the file.

namespace infer {

std::string read_file(const std::filesystem::path& path);
/// The lines of a UTF-8 text, with any system's line ends. Empty ones at the end are dropped.
std::vector<std::string> lines_of(std::string_view text, std::string_view source);
/// Those of a file, trimmed.
std::vector<std::string> read_lines(const std::filesystem::path& path);

/// The files in a folder and its subfolders, in path order, without the hidden ones.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
bool is_present(const std::filesystem::path& path);
void create_folder(const std::filesystem::path& path);

inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
std::string_view text_of(std::span<const std::byte> bytes);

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
