#include "tools/results/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>

namespace infer {

int64_t class_count(const Shape& shape) {
  size_t rank = shape.size();
  while (rank > 2 && shape[rank - 1] == 1) --rank;
  return rank == 0 ? 1 : shape[rank - 1];
}

Tensor probabilities(const Tensor& scores) {
  std::vector<double> values = scores.doubles();
  const int64_t classes = class_count(scores.shape());
  for (int64_t start = 0; start < scores.size(); start += classes) {
    const std::span row = std::span(values).subspan(start, classes);
    const double largest = std::ranges::max(row);
    for (double& value : row) value = std::exp(value - largest);
    const double sum = std::reduce(row.begin(), row.end());
    for (double& value : row) value /= sum;
  }
  return Tensor::generate(DataType::F32, scores.shape(), [&](int64_t offset) { return values[offset]; });
}

std::vector<Ranking> rank_classes(const Tensor& scores, int64_t count, const std::vector<std::string>& labels) {
  const std::vector<double> values = scores.doubles();
  const int64_t classes = class_count(scores.shape());
  std::vector<Ranking> rankings;
  for (int64_t start = 0; start < scores.size(); start += classes) {
    const std::span row = std::span(values).subspan(start, classes);
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    const auto last = order.begin() + std::min(count, classes);
    std::ranges::partial_sort(order, last, {}, [&](int64_t index) {
      return std::isnan(row[index]) ? std::tuple(true, 0.0, index) : std::tuple(false, -row[index], index);
    });

    Ranking& ranking = rankings.emplace_back();
    for (const int64_t index : std::span(order.begin(), last)) {
      ranking.push_back({.index = index, .score = row[index]});
      if (std::ssize(labels) == classes) ranking.back().label = labels[index];
    }
  }
  return rankings;
}

}  // namespace infer
