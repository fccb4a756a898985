#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/samples/sample_set.hpp"

// The classes that labelled samples belong to. Failures are UsageErrors.

namespace infer {

struct Truth {
  std::vector<SampleFile> files;
  std::vector<int64_t> classes;  ///< One a file.
  /// Where classes are numbered by the order of their subfolders, how many of those there are; else 0.
  int64_t ordered_folders = 0;
};

/// From lines of `file class`, where the file lies under `folder` and the class is a number or one of the `labels`.
Truth truth_from_list(const std::filesystem::path& list, const std::filesystem::path& folder,
                      const std::vector<std::string>& labels);

/// From a subfolder a class. Their names are all `labels` or all numbers; failing that, their order numbers them.
Truth truth_from_subfolders(const std::filesystem::path& folder, const std::vector<std::string>& labels);

}  // namespace infer
