#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace infer {

using Table = std::vector<std::vector<std::string>>;

/// Lines the columns up. `alignments` has a '<' or a '>' for each.
std::string format_table(const Table& rows, std::string_view alignments, std::string_view indent = "");

}  // namespace infer
