#pragma once

#include <string>
#include <vector>

#include "tools/reports/reports.hpp"

namespace infer {

/// There is at least one time.
Distribution distribution_of(std::vector<double> times);

/// What keeps the timings from showing the device's speed. `enqueue_ms` is the part of the median spent on queueing.
std::vector<std::string> warnings_about(const Distribution& latency, bool is_staged, double enqueue_ms);

}  // namespace infer
