#include "tools/files/number_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

using Cells = std::vector<std::string>;

struct Row {
  size_t line;
  Cells cells;
};

/// Splits outside double quotes. Spaces separate only if they are the separator, and then any run of them is one.
Cells split_cells(std::string_view line, char separator) {
  Cells cells(1);
  for (bool is_quoted = false; const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  if (separator == ' ') std::erase(cells, "");
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// Commas come after semicolons and tabs, since between those they are decimal marks.
char separator_in(std::string_view line) {
  for (const char separator : {';', '\t', ','}) {
    if (split_cells(std::string(line) + "end", separator).size() > 1) return separator;
  }
  return ' ';
}

std::optional<Scalar> parse_cell(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  return parse_number(cell);
}

/// "#N/A" and "#DIV/0!" stand where a number should, though they start as a comment does.
bool is_spreadsheet_error(const std::string& cell) {
  return cell.starts_with('#') && cell.find(' ') == std::string::npos &&
         (cell == "#N/A" || cell.ends_with('!') || cell.ends_with('?'));
}

/// A heading has no cell that starts as a number does.
bool is_heading(const Cells& cells) {
  return std::ranges::none_of(cells, [](const std::string& cell) {
    return parse_cell(cell) || cell.find_first_of("0123456789-[") == 0 || is_spreadsheet_error(cell);
  });
}

std::vector<Row> rows_of(std::string_view text, std::string_view source) {
  std::vector<Row> rows;
  std::vector<size_t> gaps;  // The lines of empty cells since the last row.
  std::vector<size_t> skipped;
  for (size_t number = 0; const std::string& whole : lines_of(text, source)) {
    ++number;
    const std::string_view line = trimmed(whole);
    Cells cells = split_cells(line, separator_in(line));
    // In a single column, a blank line is an empty cell.
    if (cells.empty() && !rows.empty() &&
        (whole.find_first_of(",;\t\"") != whole.npos || rows.back().cells.size() == 1))
      gaps.push_back(number);
    if (cells.empty() || (line.starts_with('#') && !is_spreadsheet_error(cells.front()))) continue;
    std::ranges::copy(std::exchange(gaps, {}), std::back_inserter(skipped));
    if (rows.empty() && is_heading(cells)) {
      print_note(fmt::format("taking \"{:.40}\" for a heading", line));
    } else {
      rows.push_back({number, std::move(cells)});
    }
  }
  if (!skipped.empty()) {
    constexpr size_t kMostNamed = 10;
    print_warning(fmt::format("{}, line {}{}: skipping empty cells, so the rows after them move up", source,
                              fmt::join(std::span(skipped).first(std::min(skipped.size(), kMostNamed)), ", line "),
                              skipped.size() > kMostNamed ? " and more" : ""));
  }
  return rows;
}

bool any_cell(const std::vector<Row>& rows, bool (*predicate)(std::string_view)) {
  return std::ranges::any_of(rows, [&](const Row& row) { return std::ranges::any_of(row.cells, predicate); });
}

}  // namespace

bool has_decimal_comma(std::string_view cell) {
  const size_t comma = cell.find(',');
  if (comma == std::string_view::npos) return false;
  return cell.size() - comma != 4 || cell.starts_with("0,") || cell.starts_with("-0,");
}

bool starts_with_numbers(std::string_view text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  const Cells cells = split_cells(line, separator_in(line));
  // A few raw bytes can spell a digit or two, but not lines of them.
  const bool is_long_enough =
      line.size() == text.size() || text.find_first_not_of("0123456789+-.,;eE\" \t\r\n") > 2 * line.size();
  return !cells.empty() && is_long_enough &&
         std::ranges::all_of(cells, [](const std::string& cell) { return parse_cell(cell).has_value(); });
}

Tensor decode_number_table(std::string_view text, std::string_view source) {
  const std::vector<Row> rows = rows_of(text, source);
  if (rows.empty()) throw UsageError("{} holds no numbers", source);
  const bool has_points = any_cell(rows, [](std::string_view cell) { return cell.find('.') != std::string::npos; });
  const bool has_decimal_commas = !has_points && any_cell(rows, has_decimal_comma);

  std::vector<Scalar> numbers;
  for (const auto& [line, cells] : rows) {
    for (const std::string& cell : cells) {
      if (cell.empty()) throw UsageError("{}, line {}: a cell is empty", source, line);
      const std::optional<Scalar> number = has_decimal_commas ? parse_cell(cell) : parse_number(cell);
      if (!number && parse_cell(cell)) {
        throw UsageError(
            "{}, line {}: the comma in \"{}\" is ambiguous; use one decimal mark, and no thousands separators", source,
            line, cell);
      }
      if (!number) {
        throw UsageError("{}, line {}: \"{:.40}\" is not a plain number, such as -1234.5", source, line, cell);
      }
      numbers.push_back(*number);
    }
  }

  const size_t columns = rows.front().cells.size();
  const bool is_even = std::ranges::all_of(rows, [&](const Row& row) { return row.cells.size() == columns; });
  const bool is_whole =
      std::ranges::all_of(numbers, [](Scalar number) { return std::holds_alternative<int64_t>(number); });
  return Tensor::generate(is_whole ? DataType::I64 : DataType::F64,
                          is_even ? Shape{std::ssize(rows), static_cast<int64_t>(columns)} : Shape{std::ssize(numbers)},
                          [&](int64_t offset) { return numbers[offset]; });
}

}  // namespace infer
