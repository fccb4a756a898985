#pragma once

#include <string>
#include <vector>

#include "engine/calibration/histogram.hpp"
#include "passes/quantization/ranges.hpp"

namespace infer {

/// How much of a tensor's range to keep. A narrower one has finer steps, but more values saturate.
struct Method {
  std::string name = "mse";
  double percentile = 99.999;
};

std::vector<std::string> method_names();

Interval kept_range(const Method& method, Interval extremes, const Histogram& magnitudes);

}  // namespace infer
