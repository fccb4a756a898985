#pragma once

#include <string_view>

#include "graph/data/tensor.hpp"

namespace infer {

/// The numbers in a text, as NumPy and spreadsheets write them: between spaces, commas, tabs or semicolons, perhaps
/// quoted or with decimal commas, under any lines of headings.
///
/// The result is [lines, numbers], or flat if the lines differ in length. It is i64 if every number is an integer,
/// else f64. Throws a UsageError that names the line of anything else.
Tensor decode_number_table(std::string_view text, std::string_view source);

/// Whether a text's first line holds numbers and nothing else.
bool starts_with_numbers(std::string_view text);

/// Whether a cell has a comma that cannot be grouping thousands, as that of 1,234 could.
bool has_decimal_comma(std::string_view cell);

}  // namespace infer
