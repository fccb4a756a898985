#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/error.hpp"
#include "tools/files/csv.hpp"
#include "tools/tables/columns.hpp"

namespace infer {

/// Turns a CSV file into a model's inputs, some rows at a time. Failures are UsageErrors that name the line.
class TableReader {
 public:
  struct Rows {
    NamedTensors inputs;
    int64_t count = 0;  ///< The table's own; 0 at its end.
    int64_t size = 0;   ///< With the copies of the last row that pad them.
    int64_t first_line = 0;
    int64_t last_line = 0;
  };

  TableReader(const std::filesystem::path& path, const Declarations& inputs);

  /// Tensors with the shapes of one row.
  NamedTensors example_row() const;
  int64_t cells_in_a_row() const { return static_cast<int64_t>(width_); }

  /// Up to `most` rows, and exactly so many if `is_padded`.
  Rows read(int64_t most, bool is_padded);

 private:
  bool next_row();
  void append_cell(size_t column, DataType type, std::vector<std::byte>& bytes);
  std::optional<Scalar> number_in(std::string_view cell);
  UsageError failure(size_t column, std::string_view problem) const;

  CsvReader csv_;
  std::vector<std::string> cells_;
  std::vector<std::string> headings_;
  ColumnPlan plan_;
  size_t width_ = 0;

  /// A row that has been read, and that `next_row` has yet to give after the blank lines before it.
  std::optional<std::vector<std::string>> held_;
  int64_t blank_lines_ = 0;
  int64_t line_ = 0;

  // A table's decimal mark shows only in the whole of it.
  bool has_points_ = false;
  bool has_decimal_commas_ = false;
  std::optional<std::string> first_comma_;  ///< Where one is, as a message starts.
};

}  // namespace infer
