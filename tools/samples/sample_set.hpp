#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/samples/sample.hpp"

namespace infer {

struct SampleFile {
  std::filesystem::path path;
  std::filesystem::path relative;  ///< From the folder that holds all the samples.
};

/// The runs that a command's arguments ask for: one, or one for each of many files.
struct SampleSet {
  SampleFormat format;
  std::vector<Argument> shared;   ///< What every run takes.
  std::vector<SampleFile> files;  ///< In path order; empty for a single run.
  std::string input;              ///< That the files fill; empty for the next one.

  bool has_many() const { return !files.empty(); }
  int64_t size() const { return has_many() ? std::ssize(files) : 1; }
  /// Any thread may call this.
  Sample load(int64_t which) const;
};

/// Samples come from folders, from more files than a one-input model takes, and from several .npz files.
/// Throws a UsageError for a folder that holds none. The format is left for the caller to set.
SampleSet find_samples(const std::vector<Argument>& arguments, const Declarations& inputs);

}  // namespace infer
