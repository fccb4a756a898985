#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/files/file.hpp"
#include "tools/inputs/declarations.hpp"

namespace infer {

/// Whether outputs are written there as a ScoreSheet.
bool is_sheet_destination(const std::filesystem::path& destination);

/// A CSV or TSV file of outputs: a row of headings, and then a row for each row of the inputs. An output has a column
/// for each of its elements, named after its class where the model or the labels give those. Failures are UsageErrors.
class ScoreSheet {
 public:
  ScoreSheet(const std::filesystem::path& path, Declarations outputs, std::vector<std::string> labels);

  /// Adds the first `count` rows of outputs that have `size`. With a sample's name, each starts with it.
  void append(const NamedTensors& outputs, int64_t count, int64_t size, const std::string& sample = "");
  /// Without any row, the headings follow from the outputs' declarations.
  void finish();

  int64_t rows() const { return rows_; }

 private:
  void write_headings(const std::vector<std::string>& names, bool has_samples);

  OutputFile file_;
  char separator_;
  Declarations outputs_;
  std::vector<std::string> labels_;
  std::vector<int64_t> widths_;  ///< Of each output, once the headings are written.
  int64_t rows_ = 0;
};

}  // namespace infer
