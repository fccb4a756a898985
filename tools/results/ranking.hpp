#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/data/tensor.hpp"

namespace infer {

struct RankedClass {
  int64_t index;
  double score;
  std::optional<std::string> label;
};

/// The best classes of one row, best first.
using Ranking = std::vector<RankedClass>;

/// The number of classes in an output: the extent of its last axis, not counting axes of extent 1 after the second.
int64_t class_count(const Shape& shape);

/// The softmax of each row of classes.
Tensor probabilities(const Tensor& scores);

/// The `count` best classes of each row. Ties go to the lower index, and NaNs come last.
/// `labels` are attached only if there is one a class.
std::vector<Ranking> rank_classes(const Tensor& scores, int64_t count, const std::vector<std::string>& labels = {});

}  // namespace infer
