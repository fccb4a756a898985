#include "tools/files/csv.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <system_error>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr size_t kCsvBlockBytes = size_t{1} << 20;
/// A quote that is never closed would otherwise take in the whole file.
constexpr size_t kLongestCell = size_t{1} << 24;

/// The first line that is not blank, without what it has in quotes.
std::string first_line_unquoted(std::string_view text) {
  std::string line;
  for (bool is_quoted = false; const char letter : text) {
    if (!is_quoted && (letter == '\n' || letter == '\r') && !trimmed(line).empty()) break;
    if (!is_quoted) line += letter;
    is_quoted = is_quoted != (letter == '"');
  }
  return line;
}

}  // namespace

CsvReader::CsvReader(const std::filesystem::path& path, bool spaces_separate)
    : name_(path), stream_(path, std::ios::binary), block_(kCsvBlockBytes, '\0') {
  if (!stream_) throw UsageError("cannot read {}: {}", name_, std::generic_category().message(errno));
  has_more();
  unread_ = without_byte_order_mark(unread_);
  const std::string first = first_line_unquoted(unread_);
  // Commas come after semicolons and tabs, since between those they are decimal marks.
  for (const char separator : {spaces_separate ? ' ' : '\n', ',', ';', '\t'}) {
    if (first.find(separator) != std::string::npos) separator_ = separator;
  }
  // Excel's way of naming it.
  if (std::vector<std::string> cells; first.size() == 5 && unread_.starts_with("sep=")) next(cells);
}

bool CsvReader::has_more() {
  if (!unread_.empty()) return true;
  stream_.read(block_.data(), std::ssize(block_));
  if (stream_.bad()) throw UsageError("cannot read {}: {}", name_, std::generic_category().message(errno));
  unread_ = std::string_view(block_).substr(0, stream_.gcount());
  if (unread_.find('\0') != std::string_view::npos) throw UsageError("{} is not UTF-8 text; save it so", name_);
  return !unread_.empty();
}

bool CsvReader::next(std::vector<std::string>& cells) {
  if (!has_more()) return false;
  row_line_ = line_++;
  size_t count = 0;
  bool has_quotes = false;
  char end = 0;
  do {
    if (count == cells.size()) cells.emplace_back();
    std::string& cell = cells[count++];
    cell.clear();
    read_plain(cell);
    while (has_more() && unread_.front() == '"') {
      // Only at a cell's start is a quote more than a letter.
      unread_.remove_prefix(1);
      if (trimmed(cell).empty()) {
        has_quotes = true;
        read_quoted(cell);
      } else {
        cell += '"';
      }
      read_plain(cell);
    }
    end = has_more() ? unread_.front() : '\n';
    if (has_more()) unread_.remove_prefix(1);
    if (separator_ == ' ' && cell.empty()) --count;
  } while (end != '\n' && end != '\r');
  if (end == '\r' && has_more() && unread_.front() == '\n') unread_.remove_prefix(1);
  cells.resize(count == 1 && !has_quotes && cells.front().empty() ? 0 : count);
  return true;
}

void CsvReader::read_plain(std::string& cell) {
  const auto ends_text = [&](char letter) {
    return letter == separator_ || letter == '\n' || letter == '\r' || letter == '"';
  };
  while (has_more()) {
    const size_t length = std::ranges::find_if(unread_, ends_text) - unread_.begin();
    cell += unread_.substr(0, length);
    unread_.remove_prefix(length);
    if (!unread_.empty()) return;
    if (cell.size() > kLongestCell) throw UsageError("{}, line {}: a cell is longer than 16 MiB", name_, row_line_);
  }
}

void CsvReader::read_quoted(std::string& cell) {
  for (cell.clear(); has_more() && cell.size() <= kLongestCell;) {
    const std::string_view text = unread_.substr(0, unread_.find('"'));
    cell += text;
    line_ += std::ranges::count(text, '\n');
    unread_.remove_prefix(text.size());
    if (unread_.empty()) continue;
    unread_.remove_prefix(1);
    if (!has_more() || unread_.front() != '"') return;
    cell += '"';
    unread_.remove_prefix(1);
  }
  throw UsageError("{}, line {}: a quote is never closed", name_, row_line_);
}

void append_csv_text(std::string& row, std::string_view text) {
  const std::optional<Scalar> number = parse_number(text);
  const bool starts_as_formula = trimmed(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  const bool is_formula = starts_as_formula && !(number && std::isfinite(to_double(*number)));
  const bool needs_quotes = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (needs_quotes) row += '"';
  if (is_formula) row += '\'';
  for (const char letter : text) row.append(letter == '"' ? 2 : 1, letter);
  if (needs_quotes) row += '"';
}

}  // namespace infer
