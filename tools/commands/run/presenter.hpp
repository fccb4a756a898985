#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/commands/options.hpp"
#include "tools/commands/status.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/collection.hpp"
#include "tools/results/saving.hpp"
#include "tools/samples/batch_runner.hpp"

namespace infer {

/// Turns each sample's outputs into files and a report.
class Presenter {
 public:
  /// Throws a UsageError for a destination that will not do, where that shows before the model has run.
  Presenter(const Options& options, const SampleSet& samples, SaveFormat format, std::vector<std::string> labels);

  /// Labels that fit no output would fit no other sample's either, so that is a JobError.
  void check_labels(const NamedTensors& outputs) const;
  void accept(const Outcome& outcome, const std::string& device);
  void reject(const std::filesystem::path& sample, const std::string& message);
  Status finish();

 private:
  std::filesystem::path key_of(int64_t sample) const;
  std::filesystem::path place_in(const std::filesystem::path& destination, int64_t sample) const;
  void save(const NamedTensors& outputs, int64_t sample, RunReport& report);
  std::filesystem::path save_picture(const Outcome& outcome, const std::vector<DetectedBox>& boxes) const;
  void print(const std::string& text);

  const Options& options_;
  const SampleSet& samples_;
  SaveFormat format_;
  std::vector<std::string> labels_;
  std::map<std::string, int> stem_counts_;
  std::unique_ptr<Collection> collection_;
  bool has_differences_ = false;
  std::optional<std::string> stdout_failure_;
};

}  // namespace infer
