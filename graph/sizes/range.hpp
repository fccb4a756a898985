#pragma once

#include <compare>
#include <cstdint>

namespace infer {

/// The integers from `low` to `high`, both included.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  bool contains(int64_t number) const { return low <= number && number <= high; }
  auto operator<=>(const Range&) const = default;
};

/// Stands for a side of a range that has no bound. Two of them can still be added.
inline constexpr int64_t kUnbounded = (int64_t{1} << 62) - 1;

}  // namespace infer
