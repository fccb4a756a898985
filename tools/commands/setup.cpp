#include "tools/commands/setup.hpp"

#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/calibration/provenance.hpp"
#include "tools/samples/batch_axes.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

void print_log(Severity severity, std::string_view message) {
  if (severity == Severity::Progress) print_progress(message);
  if (severity == Severity::Note) print_note(message);
  if (severity == Severity::Warning) print_status("warning", message);
}

EngineOptions options_with(Ranges ranges, const Model& model, const Options& options) {
  EngineOptions chosen = engine_options(model, settings_of(options), std::move(ranges));
  chosen.passes.disabled = options.disabled_passes;
  chosen.kernels.preferred = options.kernel;
  if (!options.layout.empty()) chosen.kernels.layout = NamedLayout(options.layout);
  chosen.execution.share_launches = !options.separate_launches;
  chosen.normalization = normalization_of(options.preprocessing);
  return chosen;
}

}  // namespace

Settings settings_of(const Options& options) {
  Settings settings{.precision = options.precision,
                    .device = options.device,
                    .calibration = options.calibration,
                    .keep_float = options.keep_float,
                    .outputs = options.outputs,
                    .portable = options.portable,
                    .most_nodes = options.most_nodes.value_or(kDefaultMostNodes),
                    .log = print_log};
  if (!options.no_cache)
    settings.cache_folder = options.cache_folder.empty() ? default_cache_folder() : options.cache_folder;
  return settings;
}

Model open_model(const std::filesystem::path& path) {
  Model model(path);
  model.require_support();
  for (const std::string& warning : model.warnings()) print_warning(warning);
  return model;
}

Device open_device(const Options& options) {
  const DeviceInfo info = choose_device(list_devices(), options.device);
  print_status("device", info.name);
  return {info, cache_folder(options)};
}

std::optional<std::filesystem::path> cache_folder(const Options& options) { return settings_of(options).cache_folder; }
std::optional<std::filesystem::path> tuning_file(const Options& options) { return tuning_file(settings_of(options)); }

EngineOptions engine_options(const Model& model, const Options& options) {
  std::optional<CalibrationTable> table = table_for(model, settings_of(options));
  if (!table) return options_with({}, model, options);
  // Seeded inputs need no preprocessing.
  if (!options.inputs.empty() || !options.folder.empty()) compare_preprocessing(*table, options.preprocessing);
  return options_with(ranges_in(std::move(*table)), model, options);
}

EngineOptions timing_options(const Model& model, const Options& options) {
  if (!lacks_table(model, settings_of(options))) return engine_options(model, options);
  if (!options.expected.empty()) throw UsageError("--expect at --precision int8 needs --calibration TABLE");
  return options_with(made_up_ranges(), model, options);
}

std::optional<std::string> timing_only_warning(const Model& model, const Options& options) {
  if (!lacks_table(model, settings_of(options))) return std::nullopt;
  return "timing only: without --calibration the ranges are made up, so the results would be wrong";
}

Tolerance tolerance_of(const Options& options) {
  return {precision_named(options.precision), options.relative_tolerance, options.absolute_tolerance};
}

SampleFormat sample_format(const Model& model, const Options& options, bool has_many_samples) {
  ShapeOptions shapes = options.shapes;
  if (has_many_samples) shapes.batch.reset();
  SampleFormat format{.inputs = with_shapes(model.inputs(), shapes),
                      .fit = image_fit_of(options.preprocessing),
                      .rate = options.rate,
                      .allows_single_rows = has_many_samples};
  const auto& properties = model.metadata().properties;
  if (!format.rate && properties.contains("sample_rate")) format.rate = parse_integer(properties.at("sample_rate"));
  const std::optional<int64_t> fixed = BatchAxes(format.inputs, {}).fixed_size();
  if (has_many_samples && fixed && options.shapes.batch && fixed != options.shapes.batch) {
    print_note(fmt::format("the model's batch is fixed at {}, so --batch is ignored", *fixed));
  }
  return format;
}

SampleSet samples_of(const Model& model, const Options& options) {
  const Declarations inputs = model.inputs();
  SampleSet samples = find_samples(parse_arguments(options.inputs, names_of(inputs)), inputs);
  samples.format = sample_format(model, options, samples.has_many());
  return samples;
}

SingleRun single_run(const Model& model, const Options& options) {
  SampleSet samples = samples_of(model, options);
  if (samples.has_many()) print_note("taking the first sample, " + samples.files.front().path.string());
  samples.format = sample_format(model, options, false);
  samples.format.unfilled = Unfilled::Seed;
  samples.format.allows_single_rows = true;
  const NamedTensors inputs = samples.load(0).inputs;
  const BatchAxes axes(samples.format.inputs, {});
  const int64_t copies = axes.is_row(inputs) ? axes.fixed_size().value_or(1) : 1;
  return {axes.join({&inputs, 1}, copies), copies};
}

}  // namespace infer
