#pragma once

#include <filesystem>

#include "importer/format/definitions.hpp"

namespace infer {

/// Throws a UsageError if the file cannot be opened, and a ModelError if it holds no valid model.
ModelDefinition read_model_file(const std::filesystem::path& path);
/// Copies them.
ModelDefinition read_model_bytes(std::span<const std::byte> bytes);

}  // namespace infer
