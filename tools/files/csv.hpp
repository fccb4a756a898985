#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

// Tables as RFC 4180 and spreadsheets write them. Failures are UsageErrors.

namespace infer {

/// Gives the rows of a UTF-8 file or a pipe, and holds only a block of it at a time.
///
/// The first line shows the separator: a tab, a semicolon or a comma, in that order. Without any, there is one column,
/// unless `spaces_separate`.
class CsvReader {
 public:
  CsvReader(const std::filesystem::path& path, bool spaces_separate);

  /// False at the end. A blank line has no cells.
  bool next(std::vector<std::string>& cells);
  /// Where the last row began, from 1.
  int64_t line() const { return row_line_; }
  const std::string& name() const { return name_; }

 private:
  bool has_more();
  void read_quoted(std::string& cell);
  void read_plain(std::string& cell);

  std::string name_;
  std::ifstream stream_;
  std::string block_;
  std::string_view unread_;
  char separator_ = '\n';
  int64_t line_ = 1;
  int64_t row_line_ = 0;
};

/// Adds a text as one cell. If a spreadsheet would take it for a formula, an apostrophe goes before it.
void append_csv_text(std::string& row, std::string_view text);

}  // namespace infer
