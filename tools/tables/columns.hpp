#pragma once

#include <string>
#include <vector>

#include "tools/inputs/declarations.hpp"

namespace infer {

/// The columns of a table that fill one input.
struct InputColumns {
  PortDeclaration input;
  Shape row_shape;  ///< Of the tensor for one row.
  std::vector<size_t> columns;
};

struct ColumnPlan {
  bool has_heading;
  std::vector<InputColumns> inputs;
};

/// Whether an input's first axis is for the rows. A vector of a fixed length holds one row instead.
bool has_row_axis(const PortDeclaration& input);

/// Whether a cell that should hold a number says that there is none: it is empty, or NA or the like.
bool is_missing_value(std::string_view cell);

/// Matches a table's columns to inputs, from its first row: by name, or else in order if there is one input. Throws a
/// UsageError that names `source`.
ColumnPlan plan_columns(const std::vector<std::string>& first_row, const Declarations& inputs,
                        const std::string& source);

}  // namespace infer
