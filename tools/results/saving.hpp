#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/files/file.hpp"
#include "engine/named_tensor.hpp"
#include "engine/normalization.hpp"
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
};

/// Whether it names a folder, by ending in a slash or by being one.
bool is_folder_destination(const std::filesystem::path& destination);

/// Objects to what saving would, where that shows before the model has run.
void check_destination(const std::filesystem::path& destination, const Declarations& outputs, bool has_many_samples);

/// Writes one run's outputs to a file or a folder, and returns the file that holds each.
std::vector<std::filesystem::path> save_outputs(const NamedTensors& outputs, const std::filesystem::path& destination,
                                                const SaveFormat& format);

/// A .npy or .bin file that grows by one sample's output at a time. A leading axis of extent 1 becomes the axis of
/// the samples; any other shape gets one in front.
class StackedFile {
 public:
  explicit StackedFile(const std::filesystem::path& path) : file_(path), has_header_(extension_of(path) == ".npy") {}

  /// Returns the output's row.
  int64_t append(const NamedTensors& outputs);
  /// Leaves no file if there is no row.
  void finish();

 private:
  std::string header() const;

  OutputFile file_;
  bool has_header_;
  std::optional<Tensor> first_;
  int64_t rows_ = 0;
};

}  // namespace infer
