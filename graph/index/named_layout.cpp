#include "graph/index/named_layout.hpp"

#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include "graph/error.hpp"

namespace infer {
namespace {

constexpr std::string_view kRotated = "_rotate_180";

}  // namespace

NamedLayout::NamedLayout(std::string name) : name_(std::move(name)) {
  const int rank = is_for_matrices() ? 2 : 4;
  const bool has_blocks_last = std::ranges::is_partitioned(levels(rank), std::logical_not(), &Layout::Level::block);
  if (const Layout layout = at_rank(rank);
      !has_blocks_last || !layout.fits_rank(rank) || layout.name(rank, is_for_weights()) != name_) {
    throw UsageError(
        "\"{}\" is no layout. Some are bfyx, byxf, yxfb, b_fs_yx_fsv16, fs_bs_yx_bsv4_fsv32 and os_iyx_osv16.", name_);
  }
}

Layout NamedLayout::at_rank(int rank) const {
  const Layout layout(levels(rank));
  return name_.ends_with(kRotated) && !is_for_matrices() ? layout.rotated(rank) : layout;
}

/// Passes over any letter that is no axis.
std::vector<Layout::Level> NamedLayout::levels(int rank) const {
  std::string_view letters = is_for_matrices() ? "io" : "oi";
  if (!is_for_weights()) letters = "bf";
  const int first_axis = is_for_matrices() ? rank - 2 : 0;
  std::vector<Layout::Level> levels(first_axis);
  for (int axis = 0; Layout::Level & level : levels) level.axis = axis++;

  std::string_view rest = name_;
  for (rest = rest.substr(0, rest.find(kRotated)); !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("yx")) {
      for (int axis = 2; axis < rank; ++axis) levels.push_back({axis});
    } else if (const size_t letter = letters.find(rest[0]); letter != std::string_view::npos) {
      uint8_t block = 0;
      if (rest.substr(1).starts_with("sv")) std::from_chars(rest.data() + 3, rest.data() + rest.size(), block);
      levels.push_back({first_axis + static_cast<int>(letter), block});
    }
  }
  return levels;
}

}  // namespace infer
