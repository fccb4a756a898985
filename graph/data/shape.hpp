#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace infer {

/// Extents, outermost first. Rank 0 and extent 0 are both allowed.
using Shape = std::vector<int64_t>;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }
/// The size of the fewest, nearly equal parts of `count` that have at most `most` each.
constexpr int64_t even_part(int64_t count, int64_t most) { return ceil_div(count, ceil_div(count, most)); }

/// Leaves room to multiply by an element's size and a layout's padding.
inline constexpr int64_t kMostTensorElements = int64_t{1} << 48;
inline constexpr size_t kMostTensorAxes = 32;

/// Throws a ModelError for a negative extent or a product that overflows.
int64_t element_count(std::span<const int64_t> shape);

/// Steps `position` to the next element in row order; after the last it returns false.
bool next_position(std::span<int64_t> position, std::span<const int64_t> shape);

/// "1x3x224x224", or "scalar".
std::string to_string(const Shape& shape);

}  // namespace infer
