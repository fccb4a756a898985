#pragma once

#include <string>
#include <vector>

namespace infer {

/// Of times, in milliseconds.
struct Distribution {
  double min = 0;
  double median = 0;
  double mean = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
};

/// There is at least one time.
Distribution distribution_of(std::vector<double> times);

/// What keeps the timings from showing the device's speed. `enqueue_ms` is the part of the median spent on queueing.
std::vector<std::string> warnings_about(const Distribution& latency, bool is_staged, double enqueue_ms);

}  // namespace infer
