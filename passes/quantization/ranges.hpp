#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace infer {

struct Interval {
  double low = 0;
  double high = 0;

  double magnitude() const { return std::max(-low, high); }
  bool operator==(const Interval&) const = default;
};

/// What calibration knows of one of the model's tensors.
struct TensorRange {
  struct Channel {
    Interval extremes;
    double mean = 0;

    bool operator==(const Channel&) const = default;
  };

  /// The values that are worth telling apart. Any beyond them saturate.
  Interval kept;
  /// For a tensor that a layer reads. Other tools' tables have none.
  std::vector<Channel> channels;
  int channel_axis = 1;

  bool operator==(const TensorRange&) const = default;
};

/// Finds a tensor's range by its name.
using Ranges = std::function<std::optional<TensorRange>(const std::string&)>;

}  // namespace infer
