#include "tools/commands/setup.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "engine/files/file.hpp"
#include "engine/files/tuning_file.hpp"
#include "engine/files/words.hpp"
#include "engine/node_patterns.hpp"
#include "graph/error.hpp"
#include "tools/calibration/provenance.hpp"
#include "tools/images/codecs.hpp"
#include "tools/samples/batch_axes.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

std::filesystem::path environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<std::filesystem::path> cache_folder(const Options& options) {
  if (options.no_cache) return std::nullopt;
  if (!options.cache_folder.empty()) return options.cache_folder;
  if (const auto cache = environment("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "infer";
  if (const auto home = environment("HOME"); !home.empty()) return home / ".cache" / "infer";
  return std::nullopt;
}

std::vector<Tensor> decoded_pixels(const std::vector<Tensor>& operands) {
  try {
    const Image image = with_channels(decode_image(text_of(operands.at(0).bytes())), 3);
    const std::span<const std::byte> pixels = std::as_bytes(std::span(image.values()));
    return {
        Tensor::from_bytes(DataType::U8, {image.size().height, image.size().width, 3}, {pixels.begin(), pixels.end()})};
  } catch (const UsageError& error) {
    throw UsageError("ImageDecoder cannot read its input: {}", error.what());
  }
}

void print_log(Severity severity, std::string_view message) {
  if (severity == Severity::Note) print_note(message);
  if (severity == Severity::Warning) print_status("warning", message);
}

Precision precision_of(const Options& options) {
  if (options.precision == "int8") return Precision::Int8;
  if (options.precision == "f16") return Precision::F16;
  return options.precision == "tf32" ? Precision::TF32 : Precision::F32;
}

KernelOptions kernel_options(const Options& options) {
  KernelOptions kernels{.portable = options.portable, .preferred = options.kernel};
  if (!options.layout.empty()) kernels.layout = NamedLayout(options.layout);
  if (const auto file = tuning_file(options); file && is_present(*file)) {
    kernels.tuning = read_tuning(*file, choose_device(list_devices(), options.device), options.portable, print_log);
  }
  return kernels;
}

bool is_quantized(const Model& model) {
  return std::ranges::any_of(model.operator_counts(), [](const auto& entry) {
    const auto has = [&](std::string_view part) { return entry.first.find(part) != std::string::npos; };
    return has("Quantize") || has("QLinear") || has("QGemm") || has("Integer");
  });
}

bool lacks_table(const Model& model, const Options& options) {
  return precision_of(options) == Precision::Int8 && options.calibration.empty() && !is_quantized(model);
}

Ranges calibrated_ranges(const Model& model, const Options& options) {
  if (options.calibration.empty()) return {};
  if (precision_of(options) != Precision::Int8) throw UsageError("--calibration goes with --precision int8");
  CalibrationTable table = read_table(options.calibration, model);
  // Seeded inputs need no preprocessing.
  if (!options.inputs.empty() || !options.folder.empty()) compare_preprocessing(table, options.preprocessing);
  return ranges_in(std::move(table));
}

EngineOptions options_with(Ranges ranges, const Model& model, const Options& options) {
  for (const std::string& pattern : options.keep_float) {
    if (std::ranges::none_of(model.nodes(), [&](const Origin& node) { return matches_any({pattern}, node); })) {
      throw UsageError("--keep-float {0} matches no node's whole name or operator; for part of a name, write '*{0}*'",
                       pattern);
    }
  }
  const Precision precision = precision_of(options);
  return {.passes = {.precision = precision,
                     .keep_float = std::bind_front(matches_any, options.keep_float),
                     .ranges = std::move(ranges),
                     .disabled = options.disabled_passes},
          .kernels = kernel_options(options),
          .execution = {.share_launches = !options.separate_launches},
          .outputs = options.outputs,
          .normalization = normalization_of(options.preprocessing),
          .most_nodes = options.most_nodes.value_or(kDefaultMostNodes),
          .decode_image = decoded_pixels,
          .log = print_log};
}

}  // namespace

Model open_model(const std::filesystem::path& path) {
  Model model(path);
  model.require_support();
  return model;
}

Device open_device(const Options& options) {
  const DeviceInfo info = choose_device(list_devices(), options.device);
  print_status("device", info.name);
  return {info, cache_folder(options)};
}

std::optional<std::filesystem::path> tuning_file(const Options& options) {
  const auto folder = cache_folder(options);
  return folder ? std::optional(*folder / "tuning.json") : std::nullopt;
}

EngineOptions engine_options(const Model& model, const Options& options) {
  if (lacks_table(model, options)) {
    throw UsageError(
        "--precision int8 needs --calibration TABLE for a float model. Make one with:\n  infer calibrate MODEL "
        "SAMPLES/ -o TABLE");
  }
  return options_with(calibrated_ranges(model, options), model, options);
}

EngineOptions timing_options(const Model& model, const Options& options) {
  if (!lacks_table(model, options)) return engine_options(model, options);
  if (!options.expected.empty()) throw UsageError("--expect at --precision int8 needs --calibration TABLE");
  return options_with(made_up_ranges(), model, options);
}

std::optional<std::string> timing_only_warning(const Model& model, const Options& options) {
  if (!lacks_table(model, options)) return std::nullopt;
  return "timing only: without --calibration the ranges are made up, so the results would be wrong";
}

Tolerance tolerance_of(const Options& options) {
  return {precision_of(options), options.relative_tolerance, options.absolute_tolerance};
}

Declarations chosen_outputs(const Model& model, const Options& options) {
  const Declarations declared = model.outputs();
  Declarations chosen;
  for (const std::string& name : options.outputs) {
    const auto port = std::ranges::find(declared, name, &PortDeclaration::name);
    chosen.push_back(port == declared.end() ? PortDeclaration{.name = name, .type = DataType::F32} : *port);
  }
  return chosen.empty() ? declared : chosen;
}

SampleFormat sample_format(const Model& model, const Options& options, bool has_many_samples) {
  ShapeOptions shapes = options.shapes;
  if (has_many_samples) shapes.batch.reset();
  SampleFormat format{.inputs = with_shapes(model.inputs(), shapes),
                      .fit = image_fit_of(options.preprocessing),
                      .allows_single_rows = has_many_samples};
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

void protect_sources(const Options& options) {
  std::vector<std::string> sources = options.inputs;
  for (const std::string& input : options.inputs) sources.push_back(input.substr(input.find('=') + 1));
  sources.insert(sources.end(), options.expected.begin(), options.expected.end());
  sources.insert(sources.end(), {options.model, options.calibration});
  for (const std::string& source : sources) {
    std::error_code ignored;
    for (const std::string& destination : {options.save, options.trace}) {
      if (!std::filesystem::equivalent(source, destination, ignored)) continue;
      throw UsageError("{} is read by this command, so it is not written to; choose another path", destination);
    }
  }
}

}  // namespace infer
