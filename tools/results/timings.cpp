#include "tools/results/timings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infer {

Distribution distribution_of(std::vector<double> times) {
  std::ranges::sort(times);
  const auto count = static_cast<double>(times.size());
  const auto percentile = [&](double share) {
    const double place = share * (count - 1);
    const double below = std::floor(place);
    return std::lerp(times[static_cast<size_t>(below)], times[static_cast<size_t>(std::ceil(place))], place - below);
  };
  return {.min = times.front(),
          .median = percentile(0.5),
          .mean = std::clamp(std::reduce(times.begin(), times.end()) / count, times.front(), times.back()),
          .p90 = percentile(0.9),
          .p99 = percentile(0.99),
          .max = times.back()};
}

std::vector<std::string> warnings_about(const Distribution& latency, bool is_staged, double enqueue_ms) {
  std::vector<std::string> warnings;
  if (latency.p90 > 1.2 * latency.median) {
    warnings.push_back(
        fmt::format("the timings are unstable: p90 is {:.0f}% above the median. Is the device in other "
                    "use, or is --warmup too short?",
                    100 * (latency.p90 / latency.median - 1)));
  }
  if (is_staged) {
    warnings.emplace_back(
        "the model runs in stages, as shapes or branches depend on data, so all times include copies");
  } else if (enqueue_ms > 0.8 * latency.median) {
    warnings.push_back(
        fmt::format("the host's launches are the limit: queueing them takes {:.0f}% of the latency. A "
                    "larger --batch would use the device better",
                    100 * enqueue_ms / latency.median));
  }
  return warnings;
}

}  // namespace infer
