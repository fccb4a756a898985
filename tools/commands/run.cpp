#include <algorithm>
#include <map>

#include "graph/error.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/expectations.hpp"
#include "tools/results/saving.hpp"
#include "tools/samples/batch_runner.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTopForLabels = 5;

/// Turns each sample's outputs into files and a report.
class Presenter {
 public:
  Presenter(const Options& options, const SampleSet& samples, SaveFormat format)
      : options_(options), samples_(samples), format_(std::move(format)) {
    if (!options.labels.empty()) labels_ = read_lines(options.labels);
    for (const SampleFile& file : samples.files) ++stem_counts_[fs::path(file.relative).replace_extension()];
    if (samples.has_many() &&
        !std::ranges::all_of(options.expected, [](const auto& path) { return is_folder(path); })) {
      throw UsageError("with many samples, --expect takes a folder with a subfolder a sample, as -o writes it");
    }
    if (options.save.empty()) return;
    check_destination(options.save, format_.outputs, samples.has_many());
    if (is_folder_destination(options.save)) {
      create_folder(options.save);
    } else if (samples.has_many()) {
      stack_.emplace(options.save);
    }
  }

  /// Where the labels fit no output, they would fit no other sample's either, so this is not one sample's failure.
  void check_labels(const NamedTensors& outputs) const {
    const auto fits = [&](const NamedTensor& output) {
      return class_count(output.tensor.shape()) == std::ssize(labels_);
    };
    if (options_.labels.empty() || outputs.empty() || std::ranges::any_of(outputs, fits)) return;
    throw UsageError("{} has {} lines, but output \"{}\" has {} classes; it needs one line a class, in their order",
                     options_.labels, labels_.size(), outputs.front().name,
                     class_count(outputs.front().tensor.shape()));
  }

  void accept(const Outcome& outcome, const std::string& device) {
    RunReport report{.device = device, .lists_values = options_.values, .transform = outcome.transform};
    if (samples_.has_many()) report.sample = samples_.files[outcome.index].path;
    const int64_t top = options_.top == 0 && !labels_.empty() ? kTopForLabels : options_.top;
    NamedTensors outputs = outcome.outputs;
    for (NamedTensor& output : outputs) {
      if (options_.softmax && is_float(output.tensor.type())) output.tensor = probabilities(output.tensor);
      report.outputs.push_back({.output = output});
      if (top > 0) report.outputs.back().top = rank_classes(output.tensor, top, labels_);
    }

    std::vector<std::string> expected = options_.expected;
    for (std::string& path : expected) path = place_in(path, outcome.index);
    report.comparisons = compare_with_files(outputs, format_.outputs, expected, tolerance_of(options_));
    has_differences_ = has_differences_ || !all_pass(report.comparisons);

    if (stack_) {
      report.row = stack_->append(outputs);
      report.outputs.front().file = options_.save;
    } else if (!options_.save.empty()) {
      for (size_t which = 0;
           const fs::path& file : save_outputs(outputs, place_in(options_.save, outcome.index), format_)) {
        report.outputs[which++].file = file;
      }
    }
    print_report(report, options_.json);
  }

  Status finish() {
    if (stack_) stack_->finish();
    return has_differences_ ? Status::ResultsDiffer : Status::Success;
  }

 private:
  /// A sample's subfolder has the name of its file, with the extension only if another's would be the same without.
  fs::path place_in(const fs::path& destination, int64_t sample) const {
    if (!samples_.has_many()) return destination;
    const fs::path& relative = samples_.files[sample].relative;
    const fs::path stem = fs::path(relative).replace_extension();
    return destination / (stem_counts_.at(stem) == 1 ? stem : relative) / "";
  }

  const Options& options_;
  const SampleSet& samples_;
  SaveFormat format_;
  std::vector<std::string> labels_;
  std::map<std::string, int> stem_counts_;
  std::optional<StackedFile> stack_;
  bool has_differences_ = false;
};

}  // namespace

Status run_command(const Options& options) {
  const Model model = open_model(options.model);
  const SampleSet samples = samples_of(model, options);
  const EngineOptions settings = engine_options(model, options);
  const Declarations ports = chosen_outputs(model, options.outputs);
  protect_sources(options);
  Presenter presenter(options, samples, {ports, "." + options.format, settings.normalization, samples.format.fit.bgr});

  // The device opens only once there is a sample for it, so that a bad input is refused at once.
  std::optional<Engine> engine;
  const int64_t failures = run_in_batches({
      .samples = samples,
      .axes = BatchAxes(samples.format.inputs, ports),
      .batch = options.shapes.batch,
      .infer =
          [&](const NamedTensors& inputs) {
            if (!engine) engine.emplace(model, open_device(options), settings);
            NamedTensors outputs = engine->run(inputs);
            presenter.check_labels(outputs);
            return outputs;
          },
      .accept = [&](const Outcome& outcome) { presenter.accept(outcome, engine->device().info().name); },
      .reject =
          [&](const fs::path& sample, const std::string& message) {
            if (options.json) print_result(to_json(FailedSample{sample, message}));
          },
  });
  const Status status = presenter.finish();
  return failures > 0 ? Status::BadUsage : status;
}

}  // namespace infer
