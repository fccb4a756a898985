#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/calibration/methods.hpp"
#include "engine/named_tensor.hpp"
#include "graph/builder/builder.hpp"

namespace infer {

/// Sums up the float tensors of a model over many runs. The device reduces each tensor to its extremes and a histogram,
/// so only those come back. A value that is not finite counts as zero.
class Statistics {
 public:
  /// The tensors in `channel_axes` also get extremes and a mean for each channel.
  explicit Statistics(std::map<std::string, int> channel_axes) : channel_axes_(std::move(channel_axes)) {}

  /// An `Observer`: adds the outputs that measure a tensor.
  void probe(const std::string& name, Value value);
  /// Takes the outputs of a run with those probes. A negative weight takes back part of an earlier run.
  void add(const NamedTensors& outputs, double weight);

  std::map<std::string, TensorRange> ranges(const Method& method) const;

 private:
  struct Channel {
    Interval extremes;
    double sum = 0;
  };
  struct Summary {
    std::optional<Interval> extremes;  ///< Nothing while the tensor has been empty.
    Histogram magnitudes;
    std::vector<Channel> channels;
  };

  std::map<std::string, int> channel_axes_;
  std::map<std::string, Summary> summaries_;
};

}  // namespace infer
