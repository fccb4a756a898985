#include <algorithm>
#include <array>
#include <limits>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// Its least corner, then its greatest.
using Box = std::array<float, 4>;

float area(const Box& box) { return std::max(box[2] - box[0], 0.0F) * std::max(box[3] - box[1], 0.0F); }

float overlap(const Box& first, const Box& second) {
  const float shared = area({std::max(first[0], second[0]), std::max(first[1], second[1]),
                             std::min(first[2], second[2]), std::min(first[3], second[3])});
  return shared > 0 ? shared / (area(first) + area(second) - shared) : 0;
}

/// Takes each class's boxes from the best score down, and drops those that overlap one already taken.
std::vector<Tensor> select_greedily(const std::vector<Tensor>& operands) {
  const Tensor& scores = operands[1];
  const int64_t most = to_integer(operands[2].at(0));
  const double most_overlap = to_double(operands[3].at(0));
  const double least_score = to_double(operands[4].at(0));
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  std::vector<Box> boxes(operands[0].size() / 4);
  std::ranges::copy(operands[0].bytes(), std::as_writable_bytes(std::span(boxes)).begin());

  std::vector<int64_t> selected;
  for (int64_t row = 0; row * count < scores.size(); ++row) {
    std::vector<std::pair<double, int64_t>> candidates;
    for (int64_t box = 0; box < count; ++box) {
      if (const double score = to_double(scores.at(row * count + box)); score > least_score)
        candidates.emplace_back(-score, box);
    }
    std::ranges::sort(candidates);
    std::vector<Box> taken;
    for (const auto& [key, place] : candidates) {
      if (std::ssize(taken) >= most) break;
      const Box& box = boxes[row / classes * count + place];
      if (std::ranges::any_of(taken, [&](const Box& other) { return overlap(box, other) > most_overlap; })) continue;
      taken.push_back(box);
      selected.insert(selected.end(), {row / classes, row % classes, place});
    }
  }
  return {Tensor::of_integers({std::ssize(selected) / 3, 3}, selected)};
}

Value non_max_suppression(const OnnxNode& node) {
  const Value given = cast(node.input(0, 3), DataType::F32);
  const Value scores = node.input(1, 3);
  if (given.shape() != Extents{scores.extent(0), scores.extent(2), 4}) {
    throw ModelError("the boxes {} do not suit the scores {}", to_string(given.shape()), to_string(scores.shape()));
  }
  const Value first = slice(given, 2, 0, 2);
  const Value second = slice(given, 2, 2, 2);
  const Value boxes = node.flag("center_point_box") ? concat({first - second * 0.5, first + second * 0.5}, 2)
                                                    : concat({minimum(first, second), maximum(first, second)}, 2);
  const auto limit = [&](size_t which, double fallback) {
    const bool is_given = node.has_input(which) && node.input(which).size() > 0;
    return is_given ? reshape(node.input(which), {}) : node.builder().scalar(DataType::F32, fallback);
  };
  return node.compute({boxes, scores, limit(2, 0), limit(3, 0), limit(4, -std::numeric_limits<double>::infinity())},
                      select_greedily)[0];
}

}  // namespace

OperatorTable suppression_operators() { return {{"NonMaxSuppression", non_max_suppression, {5, "center_point_box"}}}; }

}  // namespace infer
