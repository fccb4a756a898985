#include "engine/calibration/methods.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

// Each method gives the number of bins to keep, and measures magnitudes in bins.

namespace infer {
namespace {

constexpr int64_t kBins = 2048;
constexpr int64_t kCandidateSpacing = 8;

using Counts = std::span<const double>;

double sum_of(Counts counts) { return std::accumulate(counts.begin(), counts.end(), 0.0); }

/// The widest of the cheapest candidates.
int64_t cheapest(int64_t fewest, const std::function<double(int64_t)>& cost_of) {
  std::pair best{cost_of(kBins), kBins};
  for (int64_t kept = kBins - kCandidateSpacing; kept >= fewest; kept -= kCandidateSpacing) {
    if (const double cost = cost_of(kept); cost < best.first) best = {cost, kept};
  }
  return best.second;
}

int64_t by_percentile(Counts counts, double outliers) {
  int64_t kept = kBins;
  for (double beyond = 0; kept > 1 && (beyond += counts[kept - 1]) <= outliers;) --kept;
  return kept;
}

/// Rounding spreads an error evenly over a step, and saturation costs the distance to the limit.
double squared_error(Counts counts, int64_t kept, int64_t steps) {
  const double step = static_cast<double>(kept) / static_cast<double>(steps);
  double error = sum_of(counts.first(kept)) * step * step / 12;
  for (double distance = 0.5; const double count : counts.subspan(kept)) {
    error += count * distance * distance;
    distance += 1;
  }
  return error;
}

/// Kullback-Leibler's, from the saturated values to the same in only so many levels, as in TensorRT's calibrator.
double divergence(Counts counts, int64_t kept, int64_t levels) {
  constexpr double kLeastShare = 1e-12;
  std::vector<double> saturated(counts.begin(), counts.begin() + kept);
  saturated.back() += sum_of(counts.subspan(kept));
  const double total = sum_of(counts);
  const double inside = std::max(sum_of(counts.first(kept)), 1.0);
  double result = 0;
  for (int64_t level = 0; level < levels; ++level) {
    const int64_t first = level * kept / levels;
    const int64_t width = (level + 1) * kept / levels - first;
    const Counts bins = Counts(saturated).subspan(first, width);
    const auto filled = static_cast<double>(std::ranges::count_if(bins, [](double count) { return count > 0; }));
    const double coarse = sum_of(counts.subspan(first, width)) / inside;
    for (const double count : bins) {
      if (count > 0) result += count / total * std::log(count / total / std::max(coarse / filled, kLeastShare));
    }
  }
  return result;
}

}  // namespace

std::vector<std::string> method_names() { return {"minmax", "percentile", "entropy", "mse"}; }

Interval kept_range(const Method& method, Interval extremes, const Histogram& magnitudes) {
  if (method.name == "minmax" || extremes.magnitude() == 0) return extremes;
  const std::vector<double> counts = magnitudes.evenly_binned(extremes.magnitude(), kBins);
  const int64_t steps = extremes.low < 0 ? 127 : 255;
  int64_t kept = 0;
  if (method.name == "percentile") {
    kept = by_percentile(counts, magnitudes.total() * (1 - method.percentile / 100));
  } else if (method.name == "entropy") {
    // With a bin a level, nothing would seem to be lost.
    kept = cheapest(2 * (steps + 1), [&](int64_t bins) { return divergence(counts, bins, steps + 1); });
  } else {
    kept = cheapest(kCandidateSpacing, [&](int64_t bins) { return squared_error(counts, bins, steps); });
  }
  const double limit = extremes.magnitude() * static_cast<double>(kept) / kBins;
  return {std::clamp(extremes.low, -limit, limit), std::clamp(extremes.high, -limit, limit)};
}

}  // namespace infer
