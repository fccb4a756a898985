#include <algorithm>
#include <numeric>

#include "graph/data/strings.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Operators that choose elements by their values. The host reads only how many there are.

namespace infer {
namespace {

using enum DataType;

/// The places at which a boolean vector is true.
Value true_places(const OnnxNode& node, Value flags) {
  const Value ones = cast(flags, I64);
  const Extent count = node.read_sizes(sum(ones, {0}, false))[0];
  // The false ones all go to one spare place at the end.
  const Value targets = where(flags, cumulative(Function::Add, ones, 0) - 1, count);
  const Value places = scatter(filled(node.builder(), I64, {count + 1}, 0.0), targets,
                               positions(node.builder(), flags.shape(), 0), {.axis = 0});
  return slice(places, 0, 0, count);
}

Value non_zero(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value offsets = true_places(node, reshape(~equal(x, 0), {x.size()}));
  if (x.rank() == 0) return filled(node.builder(), I64, {0, offsets.size()}, 0.0);
  std::vector<Value> coordinates;
  for (const int axis : axis_range(0, x.rank())) {
    coordinates.push_back(offsets / element_count(extents(x, axis + 1, x.rank())) % x.extent(axis));
  }
  return stack(coordinates, 0);
}

/// The first input and the axis to work along. Without that attribute, the input is flattened.
std::pair<Value, int> input_and_axis(const OnnxNode& node) {
  const Value x = node.input(0);
  return node.has("axis") ? std::pair(x, node.axis(x.rank())) : std::pair(reshape(x, {x.size()}), 0);
}

Value compress(const OnnxNode& node) {
  const auto [x, axis] = input_and_axis(node);
  const Value condition = node.input(1, 1);
  return take(x, axis, true_places(node, slice(condition, 0, 0, std::min(condition.size(), x.extent(axis)))));
}

Items top_k(const OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), -1);
  const Extent count = bounded(node.has("k") ? Extent(node.integer("k")) : node.read_size(1), "k", 0);
  const Value indices = slice(sorted_order(x, axis, node.flag("largest", true)), axis, 0, count);
  return {take_along(x, axis, indices), indices};
}

/// Each string's place among the different ones in order, which lets strings be sorted as numbers.
std::vector<Tensor> string_ranks(const std::vector<Tensor>& operands) {
  const std::vector<std::string> texts = strings_of(operands[0]);
  std::vector<std::string> sorted = texts;
  std::ranges::sort(sorted);
  const auto rank = [&](int64_t at) { return std::ranges::lower_bound(sorted, texts[at]) - sorted.begin(); };
  return {Tensor::generate(I64, operands[0].shape(), rank)};
}

Items unique(const OnnxNode& node) {
  const auto [x, axis] = input_and_axis(node);
  const Value keys = x.type() == String ? node.compute({x}, string_ranks)[0] : x;
  const Value rows = merge_axes(move_axis(keys, axis, 0), 1, x.rank());
  const Extent size = rows.extent(0);
  const Value places = positions(node.builder(), {size}, 0);
  // The sort is stable, so sorting by each column from the last to the first orders whole rows.
  Value order = places;
  node.unroll(rows.extent(1));
  for (int64_t column = rows.extent(1) - 1; column >= 0; --column) {
    order = take(order, 0, sorted_order(take(pick_step(rows, 1, column), 0, order), 0));
  }
  const Value sorted = take(rows, 0, order);
  const Value is_repeat = reduce(Function::Minimum, equal(sorted, pad_axis(sorted, 0, 1, -1, 0.0)), {1}, false);
  const Value is_first = ~is_repeat | equal(places, 0);
  const Value starts = true_places(node, is_first);

  Value firsts = take(order, 0, starts);
  Value counts = pad_axis(starts - size, 0, -1, 1, 0.0) + size - starts;
  Value groups = scatter(places, order, cumulative(Function::Add, cast(is_first, I64), 0) - 1, {.axis = 0});
  if (!node.flag("sorted", true)) {
    const Value by_appearance = sorted_order(firsts, 0);
    firsts = take(firsts, 0, by_appearance);
    counts = take(counts, 0, by_appearance);
    groups = take(sorted_order(by_appearance, 0), 0, groups);
  }
  return {take(x, axis, firsts), firsts, groups, counts};
}

}  // namespace

OperatorTable selection_operators() {
  return {
      {"Compress", compress, {2, "axis"}},
      {"NonZero", non_zero, {1}},
      {"TopK", top_k, {2, "axis k largest sorted"}},
      {"Unique", unique, {1, "axis sorted"}},
  };
}

}  // namespace infer
