#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/truth.hpp"
#include "tools/samples/batch_runner.hpp"

namespace infer {
namespace {

/// Counts the samples whose true class comes first, and among the first five.
class Tally {
 public:
  /// Returns the class that comes first.
  int64_t add(const Tensor& scores, int64_t truth) {
    const Ranking best = rank_classes(scores, 5).front();
    ++samples_;
    first_ += best.front().index == truth ? 1 : 0;
    among_five_ += std::ranges::count(best, truth, &RankedClass::index);
    return best.front().index;
  }

  int64_t samples() const { return samples_; }
  double percent(int64_t count) const { return 100 * static_cast<double>(count) / static_cast<double>(samples_); }
  Accuracy accuracy() const { return {percent(first_), percent(among_five_)}; }

 private:
  int64_t samples_ = 0;
  int64_t first_ = 0;
  int64_t among_five_ = 0;
};

/// Scores a run, and at a reduced precision the f32 run beside it.
class Scorer {
 public:
  /// `outputs` holds the run's scores, and then any from f32.
  void add(const NamedTensors& outputs, int64_t truth) {
    const Tensor& scores = outputs.front().tensor;
    if (truth < 0 || truth >= scores.size()) {
      throw UsageError("its class is {}, but the model's run from 0 to {}", truth, scores.size() - 1);
    }
    const int64_t answer = tally_.add(scores, truth);
    if (outputs.size() == 1) return;
    const Tensor& exact = outputs.back().tensor;
    agreements_ += exact_tally_.add(exact, truth) == answer ? 1 : 0;
    energy_ += energy_of(scores, exact);
  }

  EvalReport report() const {
    if (tally_.samples() == 0) throw UsageError("no sample could be scored");
    EvalReport report{.samples = tally_.samples(), .accuracy = tally_.accuracy()};
    if (exact_tally_.samples() > 0) {
      report.baseline = {exact_tally_.accuracy(), tally_.percent(agreements_), energy_.signal_to_noise_db()};
    }
    return report;
  }

 private:
  Tally tally_;
  Tally exact_tally_;
  int64_t agreements_ = 0;
  Energy energy_;
};

void check_scores(const NamedTensors& outputs, const Truth& truth) {
  const Shape shape = outputs.empty() ? Shape{} : outputs.front().tensor.shape();
  const int64_t classes = class_count(shape);
  if (classes < 2 || element_count(shape) != classes * (shape.size() > 1 ? shape.front() : 1)) {
    throw JobError("the output ({}) is not a row of scores a sample; pick another with --output", to_string(shape));
  }
  if (truth.ordered_folders != 0 && truth.ordered_folders != classes) {
    throw JobError(
        "there are {} subfolders but {} classes, so their order cannot number them.\nName them by their "
        "classes' numbers, or add --labels or --truth.",
        truth.ordered_folders, classes);
  }
}

/// The engine that the options ask for, and at a reduced precision one in f32 after it.
std::vector<Engine> engines_for(const Model& model, Options options) {
  const EngineOptions settings = engine_options(model, options);
  const Device device = open_device(options);
  std::vector<Engine> engines;
  engines.emplace_back(model, device, settings);
  options.calibration.clear();
  if (std::exchange(options.precision, "f32") != "f32")
    engines.emplace_back(model, device, engine_options(model, options));
  return engines;
}

}  // namespace

Status eval_command(const Options& options) {
  if (options.largest_drop && options.precision == "f32") {
    throw UsageError("--max-drop compares a reduced precision with f32; add --precision f16, say");
  }
  const Model model = open_model(options.model);
  const auto labels = options.labels.empty() ? std::vector<std::string>{} : read_lines(options.labels);
  const Truth truth = options.truth.empty() ? truth_from_subfolders(options.folder, labels)
                                            : truth_from_list(options.truth, options.folder, labels);
  SampleSet samples{.format = sample_format(model, options, true), .files = truth.files};
  samples.shared = parse_arguments(options.inputs, names_of(samples.format.inputs));
  const PortDeclaration port = chosen_outputs(model, options.outputs).at(0);

  Options scoring = options;
  scoring.outputs = {port.name};
  std::vector<Engine> engines = engines_for(model, scoring);
  Scorer scorer;
  const int64_t failures = run_in_batches({
      .model = model,
      .samples = samples,
      .axes = BatchAxes(samples.format.inputs, {port}),
      .batch = options.shapes.batch,
      .infer =
          [&](const NamedTensors& inputs) {
            NamedTensors outputs;
            for (Engine& engine : engines) std::ranges::copy(engine.run(inputs), std::back_inserter(outputs));
            check_scores(outputs, truth);
            return outputs;
          },
      .accept =
          [&](const Outcome& outcome) {
            const Shape& shape = outcome.outputs.front().tensor.shape();
            if (element_count(shape) != class_count(shape)) throw UsageError("it holds more than one sample");
            scorer.add(outcome.outputs, truth.classes[outcome.index]);
          },
  });

  EvalReport report = scorer.report();
  report.device = engines.front().device().info().name;
  report.precision = options.precision;
  report.failed = failures;
  print_report(report, options.json);
  if (const double drop = report.baseline ? report.baseline->accuracy.top1 - report.accuracy.top1 : 0;
      options.largest_drop && drop > *options.largest_drop) {
    print_error(fmt::format("top-1 drops by {:.2f} points, more than --max-drop allows", drop));
    return Status::ResultsDiffer;
  }
  return failures > 0 ? Status::BadUsage : Status::Success;
}

}  // namespace infer
