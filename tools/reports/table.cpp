#include "tools/reports/table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace infer {

std::string format_table(const Table& rows, std::string_view alignments, std::string_view indent) {
  std::vector<size_t> widths(alignments.size(), 1);
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      line += alignments[column] == '<' ? fmt::format("{:<{}}  ", row[column], widths[column])
                                        : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace infer
