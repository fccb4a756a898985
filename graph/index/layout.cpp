#include "graph/index/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace infer {
namespace {

std::vector<Layout::Level> row_order(size_t rank) {
  std::vector<Layout::Level> levels(rank);
  for (int axis = 0; Layout::Level & level : levels) level.axis = axis++;
  return levels;
}

char axis_letter(int axis, size_t rank, bool weights) {
  constexpr std::string_view kSpatial = "xyzwvutsrq";
  if (axis < 2) return weights ? "oi"[rank == 2 ? 1 - axis : axis] : "bf"[axis];
  return kSpatial[(rank - 1 - axis) % kSpatial.size()];
}

}  // namespace

Layout::Layout(std::vector<Level> levels, int64_t swizzle) : levels_(std::move(levels)), swizzle_(swizzle) {
  if (swizzle_ == 0 && levels_ == row_order(levels_.size())) levels_.clear();
}

Layout Layout::innermost(int rank, int axis, int64_t alignment) {
  std::vector<Level> levels = row_order(rank);
  std::rotate(levels.begin() + axis, levels.begin() + axis + 1, levels.end());
  if (alignment > 1) levels.push_back({axis, alignment});
  return Layout(std::move(levels));
}

Layout Layout::rotated(int rank) const {
  Layout layout = *this;
  if (is_row_order()) layout.levels_ = row_order(rank);
  layout.is_rotated_ = true;
  return layout;
}

Layout Layout::diagonal(int64_t group, int64_t block) const {
  Layout layout = *this;
  layout.diagonal_group_ = group;
  layout.diagonal_block_ = block;
  return layout;
}

bool Layout::fits_rank(size_t rank) const {
  std::vector<Level> outer = levels_;
  std::erase_if(outer, [](const Level& level) { return level.block != 0; });
  return is_row_order() || std::ranges::is_permutation(outer, row_order(rank));
}

int64_t Layout::step(size_t level) const {
  if (!is_row_order() && levels_[level].step != 0) return levels_[level].step;
  int64_t positions = 1;
  for (size_t inner = level + 1; inner < levels_.size(); ++inner) {
    if (levels_[inner].axis == levels_[level].axis) positions *= levels_[inner].block;
  }
  return positions;
}

Extents Layout::extents(const Extents& shape) const {
  if (is_row_order()) return shape;
  Extents result;
  for (size_t level = 0; level < levels_.size(); ++level) {
    const Level& own = levels_[level];
    result.push_back(own.block != 0 ? Extent(own.block) : ceil_div(shape[own.axis], step(level)));
  }
  return result;
}

/// Its own inverse.
Index Layout::swizzled(const Index& offset) const {
  if (swizzle_ == 0) return offset;
  const Index group = offset / swizzle_;
  const Index row = group / 8;
  return (row * 8 + ((group % 8) ^ (row % 8))) * swizzle_ + offset % swizzle_;
}

/// Its own inverse.
Coordinates Layout::rotate(const Extents& shape, Coordinates position) const {
  for (size_t axis = 2; is_rotated_ && axis < shape.size(); ++axis) position[axis] = shape[axis] - 1 - position[axis];
  return position;
}

Index Layout::shift(const Coordinates& position, int axis) const {
  return axis == 1 ? position[0] % diagonal_block_ / diagonal_group_ * diagonal_group_ : 0;
}

Extent Layout::size(const Extents& shape) const {
  // A swizzle can move a group to any place in its row, so the last row is whole.
  return round_up(element_count(extents(shape)), swizzle_ == 0 ? 1 : 8 * swizzle_);
}

Index Layout::offset(const Extents& shape, const Coordinates& position) const {
  if (is_row_order()) return flatten(position, shape);
  const Coordinates place = rotate(shape, position);
  Coordinates digits;
  for (size_t level = 0; level < levels_.size(); ++level) {
    const Level& own = levels_[level];
    const Index steps = (place[own.axis] + shift(place, own.axis)) / step(level);
    digits.push_back(own.block != 0 ? steps % own.block : steps);
  }
  return swizzled(flatten(digits, extents(shape)));
}

Coordinates Layout::position(const Extents& shape, const Index& offset) const {
  Coordinates digits = unflatten(swizzled(offset), extents(shape));
  if (is_row_order()) return digits;
  Coordinates result(shape.size());
  for (size_t level = 0; level < levels_.size(); ++level) {
    Index& coordinate = result[levels_[level].axis];
    coordinate = coordinate + digits[level] * step(level);
  }
  if (result.size() > 1) result[1] = result[1] - shift(result, 1);
  return rotate(shape, std::move(result));
}

std::string Layout::name(size_t rank, bool weights) const {
  const std::vector<Level> levels = is_row_order() ? row_order(rank) : levels_;
  std::vector<std::string> words;
  bool in_plain_word = false;
  for (size_t level = 0; level < levels.size(); ++level) {
    const int64_t block = levels[level].block;
    const char letter = axis_letter(levels[level].axis, rank, weights);
    const bool is_plain = block == 0 && step(level) == 1;
    if (is_plain && in_plain_word) {
      words.back() += letter;
    } else if (is_plain) {
      words.emplace_back(1, letter);
    } else {
      words.push_back(block == 0 ? fmt::format("{}s", letter) : fmt::format("{}sv{}", letter, block));
    }
    in_plain_word = is_plain;
  }
  if (is_rotated_) words.emplace_back("rotate_180");
  if (diagonal_block_ > 1) words.emplace_back("diagonal");
  if (swizzle_ != 0) words.emplace_back("swizzled");
  return fmt::to_string(fmt::join(words, "_"));
}

}  // namespace infer
