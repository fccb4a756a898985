#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/files/file.hpp"
#include "engine/named_tensor.hpp"
#include "engine/normalization.hpp"
#include "tools/files/sources.hpp"
#include "tools/inputs/declarations.hpp"

// Writing outputs where `-o` says. Failures are UsageErrors.

namespace infer {

/// A file name, without an extension, for each of these names: none is hidden, has a slash or repeats another.
std::vector<std::string> file_stems(const std::vector<std::string>& names);

struct SaveFormat {
  Declarations outputs;
  std::string extension;  ///< Of the files in a folder: ".npy", say.
  /// What an image went through on its way in, which a PNG undoes.
  Normalization normalization;
  bool bgr = false;
  Sources sources;
};

/// Whether it names a folder, by ending in a slash or by being one.
bool is_folder_destination(const std::filesystem::path& destination);

/// Objects to what saving would, where that shows before the model has run.
void check_destination(const std::filesystem::path& destination, const Declarations& outputs, bool has_many_samples);

/// Writes one run's outputs to a file or a folder, and returns the file that holds each.
std::vector<std::filesystem::path> save_outputs(const NamedTensors& outputs, const std::filesystem::path& destination,
                                                const SaveFormat& format);

/// Throws for strings, which have none.
std::string_view raw_bytes(const Tensor& tensor);
/// For a file that holds no sequence.
void require_one_tensor(const NamedTensors& outputs);

}  // namespace infer
