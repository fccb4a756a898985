#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/checking/comparison.hpp"
#include "tools/inputs/declarations.hpp"

// Outputs against what files say that they should be. A file that cannot be read is a UsageError.

namespace infer {

/// Compares one output, or each tensor of a sequence, with a file.
std::vector<Comparison> compare_with_file(const NamedTensors& outputs, const PortDeclaration& port,
                                          const std::filesystem::path& file, const Tolerance& tolerance);

/// Compares outputs with what `--expect` names: `FILE` for the next output, `NAME=FILE`, an .npz with the outputs'
/// names, or a folder as `-o` writes it.
std::vector<Comparison> compare_with_files(const NamedTensors& outputs, const Declarations& ports,
                                           const std::vector<std::string>& files, const Tolerance& tolerance);

}  // namespace infer
