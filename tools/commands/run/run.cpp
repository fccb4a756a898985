#include <functional>
#include <set>

#include "engine/files/words.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/run/detector.hpp"
#include "tools/commands/run/presenter.hpp"
#include "tools/commands/run/table.hpp"
#include "tools/commands/setup.hpp"
#include "tools/commands/sources.hpp"
#include "tools/samples/chunked_run.hpp"

namespace infer {
namespace {

SampleSet samples_for(const Model& model, const Options& options, ChunkedRun& chunked) {
  const std::vector<Argument> arguments = parse_arguments(options.inputs, names_of(model.inputs()));
  std::set<std::string> constants;
  for (const Argument& argument : arguments) {
    if (argument.constant) constants.insert(argument.name);
  }
  SampleSet samples = find_samples(arguments, chunked.loosened(model.inputs(), constants));
  samples.format = sample_format(model, options, samples.has_many());
  samples.format.inputs = chunked.loosened(samples.format.inputs, constants);
  samples.format.keeps_photo = options.detect && !options.save.empty();
  return samples;
}

Status run_samples(const Model& model, const Options& options, const std::optional<Detection>& detection) {
  ChunkedRun chunked(model, options.chunk, options.carries, options.outputs);
  const SampleSet samples = samples_for(model, options, chunked);
  EngineOptions settings = engine_options(model, options);
  settings.detection = detection;
  if (!options.carries.empty()) settings.outputs = chunked.engine_outputs();
  std::vector<std::string> labels = detection ? detection->labels : std::vector<std::string>{};
  if (!detection && !options.labels.empty()) labels = read_lines(options.labels);
  Presenter presenter(options, samples,
                      {chunked.results(), "." + options.format, settings.normalization, samples.format.fit.bgr,
                       protect_sources(model, options)},
                      labels);

  // The device opens only once there is a sample for it, so that a bad input is refused at once.
  std::optional<Engine> engine;
  const int64_t failures = run_in_batches({
      .model = model,
      .samples = samples,
      .axes = chunked.is_wanted() ? BatchAxes({}, {}) : BatchAxes(samples.format.inputs, chunked.results()),
      .batch = options.shapes.batch,
      .prepare = [&] { engine.emplace(model, open_device(options), settings); },
      .infer =
          [&](const NamedTensors& inputs) {
            NamedTensors outputs = chunked.is_wanted() ? chunked.run(*engine, inputs) : engine->run(inputs);
            presenter.check_labels(outputs);
            return outputs;
          },
      .accept = [&](const Outcome& outcome) { presenter.accept(outcome, engine->device().info().name); },
      .reject = std::bind_front(&Presenter::reject, &presenter),
  });
  const Status status = presenter.finish();
  return failures > 0 ? Status::BadUsage : status;
}

}  // namespace

Status run_command(const Options& options) {
  const Model model = open_model(options.model);
  if (scores_table(model, options)) return score_table(model, options);
  if (!options.detect) return run_samples(model, options, std::nullopt);
  const Detection detection = detection_of(model, options);
  return run_samples(model, with_detector_defaults(options, model, detection), detection);
}

}  // namespace infer
