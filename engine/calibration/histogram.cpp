#include "engine/calibration/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace infer {
namespace {

int64_t bin_of(float magnitude) { return std::bit_cast<uint32_t>(magnitude) >> Histogram::kDroppedBits; }
double start_of(int64_t bin) { return std::bit_cast<float>(static_cast<uint32_t>(bin) << Histogram::kDroppedBits); }

}  // namespace

void Histogram::add(float largest, const std::vector<double>& counts, double weight) {
  for (int64_t depth = 0; depth < kDepth; ++depth) {
    total_ += counts[depth] * weight;
    if (counts[depth] != 0 && depth + 1 < kDepth) counts_[bin_of(largest) - depth] += counts[depth] * weight;
  }
}

std::vector<double> Histogram::evenly_binned(double limit, int64_t bins) const {
  std::vector<double> even(bins);
  const double width = limit / static_cast<double>(bins);
  // Lower bins are known only for the batches whose values were all small.
  const int64_t lowest = std::max<int64_t>(bin_of(static_cast<float>(limit)) - kDepth + 2, 1);
  for (const auto& [bin, sum] : counts_) {
    const double count = std::round(sum);
    if (bin < lowest || count <= 0) continue;
    // A bin's values are taken to be spread evenly over it.
    const double end = std::min(start_of(bin + 1), limit) / width;
    const double start = std::min(start_of(bin) / width, end * (1 - 1e-9));
    for (auto place = static_cast<int64_t>(start); place < bins && static_cast<double>(place) < end; ++place) {
      const auto edge = static_cast<double>(place);
      even[place] += count * (std::min(end, edge + 1) - std::max(start, edge)) / (end - start);
    }
  }
  return even;
}

}  // namespace infer
