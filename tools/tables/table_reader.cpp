#include "tools/tables/table_reader.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/data/strings.hpp"
#include "tools/files/number_table.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// A category in another encoding would match none of the model's, without a word.
bool is_utf8(std::string_view text) {
  int owed = 0;
  for (const unsigned char letter : text) {
    const int ones = std::countl_one(letter);
    if ((ones == 1) != (owed > 0) || ones > 4) return false;
    owed = ones == 1 ? owed - 1 : std::max(ones - 1, 0);
  }
  return owed == 0;
}

bool takes_several_columns(const Declarations& inputs) {
  return inputs.size() > 1 || (inputs.front().type != DataType::String && inputs.front().shape &&
                               element_count(smallest_shape(inputs.front())) > 1);
}

}  // namespace

TableReader::TableReader(const std::filesystem::path& path, const Declarations& inputs)
    : csv_(path, takes_several_columns(inputs)) {
  while (cells_.empty()) {
    if (!csv_.next(cells_)) throw UsageError("{} is empty", csv_.name());
  }
  plan_ = plan_columns(cells_, inputs, csv_.name());
  width_ = cells_.size();
  (plan_.has_heading ? headings_ : held_.emplace()) = cells_;
}

NamedTensors TableReader::example_row() const {
  NamedTensors row;
  for (const auto& [input, shape, columns] : plan_.inputs) {
    row.push_back({input.name, Tensor::from_bytes(input.type, shape,
                                                  std::vector<std::byte>(columns.size() * size_of(input.type)))});
  }
  return row;
}

/// Blank lines at the end are no rows. One between others is a row in a single column, and otherwise a slip.
bool TableReader::next_row() {
  while (!held_) {
    if (!csv_.next(cells_)) return false;
    line_ = csv_.line();
    if (cells_.empty() || (width_ > 1 && cells_.size() == 1 && trimmed(cells_.front()).empty())) {
      ++blank_lines_;
    } else if (blank_lines_ > 0) {
      held_ = cells_;
    } else {
      return true;
    }
  }
  if (blank_lines_ > 0 && width_ == 1) {
    line_ = csv_.line() - blank_lines_--;
    cells_ = {""};
    return true;
  }
  line_ = csv_.line();
  if (blank_lines_ > 0)
    print_warning(fmt::format("{}, line {}: skipping a blank line", csv_.name(), line_ - blank_lines_));
  blank_lines_ = 0;
  cells_ = *std::exchange(held_, std::nullopt);
  return true;
}

TableReader::Rows TableReader::read(int64_t most, bool is_padded) {
  Rows rows;
  std::vector<std::vector<std::byte>> bytes(plan_.inputs.size());
  for (; rows.count < most && next_row(); ++rows.count) {
    if (rows.count == 0) rows.first_line = line_;
    rows.last_line = line_;
    if (cells_.size() < width_ || !std::ranges::all_of(std::span(cells_).subspan(width_), &std::string::empty)) {
      throw UsageError("{}, line {}: it has {}, but the first row has {}", csv_.name(), line_,
                       counted(std::ssize(cells_), "cell"), width_);
    }
    for (size_t which = 0; const InputColumns& input : plan_.inputs) {
      for (const size_t column : input.columns) append_cell(column, input.input.type, bytes[which]);
      ++which;
    }
  }
  if (first_comma_ && (has_points_ || (rows.count < most && !has_decimal_commas_))) {
    throw UsageError("{} is ambiguous; use one decimal mark, and no thousands separators", *first_comma_);
  }
  if (rows.count == 0) return rows;

  rows.size = is_padded ? most : rows.count;
  for (size_t which = 0; const auto& [input, row_shape, columns] : plan_.inputs) {
    std::vector<std::byte>& own = bytes[which++];
    const size_t length = own.size() / rows.count;
    own.resize(length * rows.size);
    for (size_t at = length * rows.count; at < own.size(); ++at) own[at] = own[at - length];
    Shape shape = row_shape;
    if (has_row_axis(input)) shape.front() = rows.size;
    rows.inputs.push_back({input.name, Tensor::from_bytes(input.type, shape, std::move(own))});
  }
  return rows;
}

void TableReader::append_cell(size_t column, DataType type, std::vector<std::byte>& bytes) {
  bytes.resize(bytes.size() + size_of(type));
  std::byte* const element = &bytes[bytes.size() - size_of(type)];
  if (type == DataType::String) {
    if (!is_utf8(cells_[column])) throw UsageError("{}, line {}: it is not UTF-8 text; save it so", csv_.name(), line_);
    return store_element(type, element, number_of_string(cells_[column]));
  }
  const std::string_view cell = trimmed(cells_[column]);
  std::optional<Scalar> number = number_in(cell);
  if (!number && !is_missing_value(cell)) throw failure(column, "is not a plain number, such as -1234.5");
  if (!number && !is_float(type))
    throw failure(column, fmt::format("is a missing value, which {} cannot hold", name_of(type)));
  if (!number) number = std::numeric_limits<double>::quiet_NaN();
  store_element(type, element, *number);
  const double stored = to_double(load_element(type, element));
  if (is_float(type) ? std::isinf(stored) && !std::isinf(to_double(*number)) : stored != to_double(*number)) {
    throw failure(column, fmt::format("does not fit in {}", name_of(type)));
  }
}

std::optional<Scalar> TableReader::number_in(std::string_view cell) {
  if (const std::optional<Scalar> number = parse_number(cell)) {
    has_points_ = has_points_ || cell.find('.') != std::string_view::npos;
    return number;
  }
  std::string with_point(cell);
  std::ranges::replace(with_point, ',', '.');
  const std::optional<Scalar> number = parse_number(with_point);
  if (!number) return std::nullopt;
  has_decimal_commas_ = has_decimal_commas_ || has_decimal_comma(cell);
  if (!first_comma_) first_comma_ = fmt::format("{}, line {}: the comma in \"{}\"", csv_.name(), line_, cell);
  return number;
}

UsageError TableReader::failure(size_t column, std::string_view problem) const {
  const std::string name = headings_.empty() ? std::to_string(column + 1) : "\"" + headings_[column] + "\"";
  return UsageError("{}, line {}, column {}: \"{:.40}\" {}", csv_.name(), line_, name, cells_[column], problem);
}

}  // namespace infer
