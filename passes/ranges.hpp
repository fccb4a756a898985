#pragma once

#include <vector>

namespace infer {

struct Interval {
  double low = 0;
  double high = 0;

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
  /// Along axis 1, for a tensor that a convolution reads. Other tools' tables have none.
  std::vector<Channel> channels;

  bool operator==(const TensorRange&) const = default;
};

}  // namespace infer
