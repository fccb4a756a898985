#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/ports.hpp"

namespace infer {

/// One file that takes the outputs of many samples, one after the other.
class Collection {
 public:
  virtual ~Collection() = default;

  /// Returns the sample's row, in a file that has rows. `key` is its path among the samples, without the extension.
  /// A UsageError leaves the file fit for the next sample, unless it is a WriteError.
  virtual std::optional<int64_t> append(const NamedTensors& outputs, const std::filesystem::path& sample,
                                        const std::string& key) = 0;
  virtual void finish() = 0;
};

/// By the file's extension: a stack in .npy or .bin, an array for each sample in .npz, or rows in .csv or .tsv.
std::unique_ptr<Collection> collection_in(const std::filesystem::path& file, const Declarations& outputs,
                                          const std::vector<std::string>& labels);

}  // namespace infer
