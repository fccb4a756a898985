#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/output_file.hpp"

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

}  // namespace infer
