#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/engine/named_tensor.hpp"

namespace infer {

/// Writes outputs where `-o` says, and returns the file that holds each. `format` applies to a folder's files.
std::vector<std::filesystem::path> save_outputs(const NamedTensors& outputs, const std::filesystem::path& destination,
                                                const std::string& format);

}  // namespace infer
