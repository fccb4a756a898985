#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "importer/model.hpp"

namespace infer {

enum class FileFormat { Npy, Npz, Proto, Text, Json, Picture, Sound, Raw };

/// The format that a file's extension names, if it names one.
std::optional<FileFormat> format_by_extension(const std::filesystem::path& path);

/// A file's contents, which a pipe gives only once, and what they are.
struct InputFile {
  /// Where the extension names no format, the contents show it, unless the port takes bytes. Throws a UsageError for a
  /// file that cannot be read, or that is neither raw values nor in one of these formats.
  InputFile(const std::filesystem::path& path, const PortDeclaration& port);

  std::string name;
  std::shared_ptr<const std::string> owner;
  std::string_view bytes;
  FileFormat format;
};

}  // namespace infer
