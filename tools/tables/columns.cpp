#include "tools/tables/columns.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <set>
#include <span>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// Exporters turn "sepal length (cm)" into sepal_length__cm_, and put _ before a leading digit.
std::string loosely_spelt(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0 || letter >= 0x80) result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

std::optional<size_t> column_named(const std::vector<std::string>& headings, const std::string& name,
                                   const std::string& source) {
  for (const bool is_exact : {true, false}) {
    const auto matches = [&](const std::string& heading) {
      return is_exact ? trimmed(heading) == name
                      : !loosely_spelt(name).empty() && loosely_spelt(heading) == loosely_spelt(name);
    };
    const int64_t count = std::ranges::count_if(headings, matches);
    if (count > 1) throw UsageError("{} has {} columns that could be \"{}\"", source, count, name);
    if (count == 1) return std::ranges::find_if(headings, matches) - headings.begin();
  }
  return std::nullopt;
}

/// With 1 for each open dimension.
Shape row_shape_of(const PortDeclaration& input) {
  Shape shape = input.shape ? smallest_shape(input) : Shape{1, 1};
  if (has_row_axis(input)) shape.front() = 1;
  return shape;
}

/// An input of several numbers a row takes the columns NAME_0, NAME_1 and so on, as they are written.
std::optional<InputColumns> columns_by_name(const std::vector<std::string>& headings, const PortDeclaration& input,
                                            const std::string& source) {
  InputColumns found{input, row_shape_of(input)};
  const int64_t width = element_count(found.row_shape);
  for (int64_t place = 0; place < width; ++place) {
    const auto column =
        column_named(headings, width == 1 ? input.name : fmt::format("{}_{}", input.name, place), source);
    if (!column) return std::nullopt;
    found.columns.push_back(*column);
  }
  return found;
}

bool is_row_of_headings(const std::vector<std::string>& cells) {
  int64_t numbers = 0;
  int64_t words = 0;
  for (std::string cell : cells) {
    std::ranges::replace(cell, ',', '.');
    if (is_missing_value(trimmed(cell))) continue;
    ++(parse_number(trimmed(cell)) ? numbers : words);
  }
  return words > 0 && words >= numbers;
}

ColumnPlan columns_in_order(const std::vector<std::string>& first_row, const PortDeclaration& input,
                            const std::string& source) {
  InputColumns found{input, row_shape_of(input)};
  const std::vector<size_t> open = input.shape ? open_axes(input) : std::vector<size_t>{1};
  const bool is_open = !open.empty() && open.back() > 0;
  const int64_t least = std::max<int64_t>(element_count(found.row_shape), 1);
  const auto fits = [&](int64_t count) { return count > 0 && (is_open ? count % least == 0 : count == least); };

  // Unless it is told otherwise, pandas saves its index under an empty heading, and numbers columns that have no names.
  const bool has_words = input.type == DataType::String || is_row_of_headings(first_row);
  const auto counts_from = [&](size_t start) {
    return std::ranges::all_of(std::span(first_row).subspan(start), [&](const std::string& cell) {
      return cell == std::to_string(&cell - &first_row[start]);
    });
  };
  const bool has_index = first_row.front().empty() && fits(std::ssize(first_row) - 1) && (has_words || counts_from(1));
  const bool has_last_separator = !has_index && !fits(std::ssize(first_row)) && first_row.back().empty();
  const int64_t count = std::ssize(first_row) - (has_index || has_last_separator ? 1 : 0);
  if (!fits(count)) {
    throw UsageError("{} has {}, but input {} takes {}, in order; leave out any others, such as names or the target",
                     source, counted(count, "column"), describe(input), least);
  }
  if (has_index) print_note("leaving out the first column, which has no heading");
  if (has_words) print_note(fmt::format("taking the first row of {} for headings", source));
  if (count > 1 && counts_from(0)) {
    print_warning(
        fmt::format("scoring the first row of {}, though it could be the headings that pandas numbers", source));
  }
  if (is_open) found.row_shape[open.back()] = count / least;
  found.columns.resize(count);
  std::iota(found.columns.begin(), found.columns.end(), has_index ? 1 : 0);
  return {has_words || has_index, {found}};
}

}  // namespace

bool has_row_axis(const PortDeclaration& input) {
  return !input.shape || input.shape->size() > 1 ||
         (input.shape->size() == 1 && input.shape->front().extent.value_or(1) == 1);
}

bool is_missing_value(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kWords{"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"};
  return std::ranges::count(kWords, cell) > 0;
}

ColumnPlan plan_columns(const std::vector<std::string>& first_row, const Declarations& inputs,
                        const std::string& source) {
  ColumnPlan plan{.has_heading = true};
  std::vector<std::string> missing;
  std::set<size_t> taken;
  for (const PortDeclaration& input : inputs) {
    const std::optional<InputColumns> found = columns_by_name(first_row, input, source);
    const auto take = [&](size_t column) { return taken.insert(column).second; };
    if (found && std::ranges::all_of(found->columns, take)) {
      plan.inputs.push_back(*found);
    } else {
      missing.push_back(input.name);
    }
  }
  const bool is_lone = inputs.size() == 1;
  const bool is_of_any_width =
      is_lone && (!inputs[0].shape || (!open_axes(inputs[0]).empty() && open_axes(inputs[0]).back() > 0));
  if (is_lone && (!missing.empty() || is_of_any_width)) return columns_in_order(first_row, inputs.front(), source);
  if (!missing.empty()) {
    throw UsageError("{} has no column for {}. Its first row must name the inputs, but holds {:.400}", source,
                     quoted_list(missing), quoted_list(first_row));
  }
  return plan;
}

}  // namespace infer
