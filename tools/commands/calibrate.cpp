#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "engine/calibration/statistics.hpp"
#include "engine/files/file.hpp"
#include "graph/error.hpp"
#include "passes/quantization/plan.hpp"
#include "tools/calibration/provenance.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/commands/sources.hpp"
#include "tools/reports/reports.hpp"
#include "tools/samples/batch_runner.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostDefaultRankingSamples = 8;

Method method_of(const Options& options) {
  Method method;
  if (options.percentile) method = {"percentile", *options.percentile};
  if (!options.method.empty()) method.name = options.method;
  if (options.percentile && method.name != "percentile") throw UsageError("--percentile goes with --method percentile");
  return method;
}

/// `count` of the samples, spread evenly.
SampleSet subset_of(SampleSet samples, int64_t count) {
  const std::vector<SampleFile> files = std::exchange(samples.files, {});
  count = std::min(count, std::ssize(files));
  for (int64_t place = 0; place < count; ++place) samples.files.push_back(files[place * std::ssize(files) / count]);
  return samples;
}

class Calibrator {
 public:
  Calibrator(const Model& model, const Options& options)
      : model_(model),
        options_(options),
        samples_(samples_of(model, options)),
        settings_(engine_options(model, options)) {}

  /// Fills in the table's ranges and its number of samples. Returns the number that failed.
  int64_t measure(const Method& method, CalibrationTable& table) {
    std::optional<Statistics> statistics;
    std::optional<Engine> engine;
    std::set<fs::path> failed;
    const auto add = [&](const NamedTensors& inputs, double weight) {
      if (!engine) {
        const std::map<std::string, int> axes = channel_axes(unquantized_graph(model_, device(), settings_, inputs));
        layers_ = std::ssize(axes);
        EngineOptions probing = settings_;
        probing.observe = std::bind_front(&Statistics::probe, &statistics.emplace(axes));
        engine.emplace(model_, device(), probing);
      }
      statistics->add(engine->run(inputs), weight);
    };
    BatchJob job = job_for(samples_, add);
    job.prepare = [&] { device(); };
    job.reject = [&](const fs::path& sample, const std::string& /*message*/) { failed.insert(sample); };
    const int64_t failures = run_in_batches(job);
    table.samples = samples_.size() - failures;
    if (table.samples == 0) throw UsageError("no sample could be run, so there is no table");
    table.tensors = statistics->ranges(method);
    std::erase_if(samples_.files, [&](const SampleFile& file) { return failed.contains(file.path); });
    return failures;
  }

  /// A sample takes a run for each layer, so by default there are only as many runs as the measuring took.
  void rank(const CalibrationTable& table, CalibrateReport& report) {
    if (layers_ == 0) return;
    const int64_t usual = std::min(ceil_div(samples_.size(), layers_), kMostDefaultRankingSamples);
    const SampleSet subset = subset_of(samples_, options_.ranking_samples.value_or(usual));
    EngineOptions settings = settings_;
    settings.passes.ranges = ranges_in(table);
    Sensitivity sensitivity(model_, device(), settings);
    report.ranking_samples =
        subset.size() - run_in_batches(job_for(subset, std::bind_front(&Sensitivity::add, &sensitivity)));
    report.layers = sensitivity.costs();
  }

  /// It opens only once there is a sample for it, so that a bad input is refused at once.
  const Device& device() { return device_ ? *device_ : device_.emplace(open_device(options_)); }

 private:
  BatchJob job_for(const SampleSet& samples, BatchJob::Sum sum) const {
    return {.model = model_,
            .samples = samples,
            .axes = BatchAxes(samples.format.inputs, model_.outputs()),
            .batch = options_.shapes.batch,
            .sum = std::move(sum)};
  }

  const Model& model_;
  const Options& options_;
  SampleSet samples_;
  EngineOptions settings_;
  std::optional<Device> device_;
  int64_t layers_ = 0;
};

Status write_calibration(const Options& options) {
  const bool is_json = options.table_format == "json";
  const Method method = method_of(options);
  const Model model = open_model(options.model);
  protect_sources(model, options);
  Calibrator calibrator(model, options);
  OutputFile{options.save};  // A file that cannot be written shows before the work.

  CalibrationTable table{.method = method.name,
                         .model = fs::path(options.model).filename(),
                         .fingerprint = model.fingerprint(),
                         .preprocessing = preprocessing_steps(options.preprocessing)};
  const int64_t failures = calibrator.measure(method, table);
  write_file(options.save, is_json ? to_json_table(table) : to_tensorrt_cache(table));

  CalibrateReport report{.device = calibrator.device().info().name,
                         .file = options.save,
                         .method = method.name,
                         .samples = table.samples,
                         .failed = failures,
                         .tensors = std::ssize(table.tensors)};
  // TensorRT's format holds less, and the ranking is of what a run with the file would do.
  if (!options.skips_ranking) calibrator.rank(is_json ? table : parse_table(to_tensorrt_cache(table)), report);
  print_report(report, options.json);
  return failures > 0 ? Status::BadUsage : Status::Success;
}

}  // namespace

Status calibrate_command(const Options& options) {
  if (!options.save.empty()) return write_calibration(options);
  Options named = options;
  named.save =
      fs::path(options.model).stem().string() + (options.table_format == "json" ? ".calib.json" : ".calib.cache");
  return write_calibration(named);
}

}  // namespace infer
