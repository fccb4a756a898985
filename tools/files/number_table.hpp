#pragma once

#include <filesystem>

#include "graph/data/tensor.hpp"

namespace infer {

/// The numbers in a text, as NumPy and spreadsheets write them: between spaces, commas, tabs or semicolons, perhaps
/// quoted or with decimal commas, under any lines of headings.
///
/// The result is [lines, numbers], or flat if the lines differ in length. It is i64 if every number is an integer,
/// else f64. Throws a UsageError that names the line of anything else.
Tensor read_number_table(const std::filesystem::path& path);

}  // namespace infer
