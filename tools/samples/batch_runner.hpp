#pragma once

#include <functional>
#include <optional>
#include <string>

#include "graph/error.hpp"
#include "tools/samples/batch_axes.hpp"
#include "tools/samples/sample_set.hpp"

namespace infer {

/// One sample's result.
struct Outcome {
  int64_t index;  ///< In the sample set.
  NamedTensors outputs;
  std::optional<Transform> transform;
  std::optional<InputFile> photo;
};

/// A failure that is no one sample's, and so ends the job.
class JobError : public UsageError {
 public:
  using UsageError::UsageError;
};

struct BatchJob {
  using Sum = std::function<void(const NamedTensors& inputs, double weight)>;

  const Model& model;
  const SampleSet& samples;
  BatchAxes axes;
  /// The most samples in a batch. By default, as many as suit their size, if the graph proves them independent.
  std::optional<int64_t> batch;
  /// If there is one, it is called once, before the first sample runs, and its failures end the job.
  std::function<void()> prepare;
  std::function<NamedTensors(const NamedTensors&)> infer;
  /// Gets the outcomes in the samples' order.
  std::function<void(const Outcome&)> accept;
  /// In place of those two, for a job that only adds up over the samples. Each batch has a weight of 1. One that was
  /// padded is followed by a batch of nothing but padding, with the negative weight that takes the padding back out.
  Sum sum;
  /// If there is one, it gets each failed sample in its turn, after stderr has.
  std::function<void(const std::filesystem::path&, const std::string&)> reject;
};

/// Runs every sample, and returns the number that failed. Other threads read a bounded number of files ahead while
/// the device works. A single run's failure is thrown instead, as is a JobError or a fault of the model or the device.
int64_t run_in_batches(const BatchJob& job);

}  // namespace infer
