#include "engine/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <utility>

#include "engine/files/file.hpp"
#include "engine/files/tuning_file.hpp"
#include "engine/node_patterns.hpp"

namespace infer {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_quantized(const Model& model) {
  return std::ranges::any_of(model.operator_counts(), [](const auto& entry) {
    const auto has = [&](std::string_view part) { return entry.first.find(part) != std::string::npos; };
    return has("Quantize") || has("QLinear") || has("QGemm") || has("Integer");
  });
}

}  // namespace

Settings settings_from_environment() {
  Settings settings{.device = environment("INFER_DEVICE"), .cache_folder = default_cache_folder()};
  if (const std::string precision = environment("INFER_PRECISION"); !precision.empty()) settings.precision = precision;
  if (const std::string folder = environment("INFER_CACHE_DIR"); !folder.empty()) settings.cache_folder = folder;
  return settings;
}

std::optional<std::filesystem::path> default_cache_folder() {
  if (const std::filesystem::path cache = environment("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "infer";
  if (const std::filesystem::path home = environment("HOME"); !home.empty()) return home / ".cache" / "infer";
  return std::nullopt;
}

Precision precision_named(std::string_view name) {
  if (name == "f32") return Precision::F32;
  if (name == "tf32") return Precision::TF32;
  if (name == "f16") return Precision::F16;
  if (name == "int8") return Precision::Int8;
  throw UsageError("`precision` takes one of \"f32\", \"tf32\", \"f16\", \"int8\", not \"{}\"", name);
}

std::optional<std::filesystem::path> tuning_file(const Settings& settings) {
  return settings.cache_folder ? std::optional(*settings.cache_folder / "tuning.json") : std::nullopt;
}

bool lacks_table(const Model& model, const Settings& settings) {
  return precision_named(settings.precision) == Precision::Int8 && settings.calibration.empty() && !is_quantized(model);
}

std::optional<CalibrationTable> table_for(const Model& model, const Settings& settings) {
  if (lacks_table(model, settings)) {
    throw UsageError(
        "`precision` int8 needs `calibration` TABLE for a float model. Make one with:\n  infer calibrate MODEL "
        "SAMPLES/ -o TABLE");
  }
  const std::string& path = settings.calibration;
  if (path.empty()) return std::nullopt;
  if (precision_named(settings.precision) != Precision::Int8)
    throw UsageError("`calibration` goes with `precision` int8");
  const std::string text = read_file(path);
  CalibrationTable table;
  try {
    table = parse_table(text, settings.log);
  } catch (const UsageError& error) {
    throw UsageError("cannot read the calibration table {}: {}", path, error.what());
  }
  if (table.fingerprint.empty()) return table;
  if (const std::string own = model.fingerprint(); own != table.fingerprint) {
    throw UsageError(
        "the calibration table {} is for another model: \"{}\", with the fingerprint {}. This one's operators or "
        "weights give {}.\nRun infer calibrate on it.",
        path, table.model, table.fingerprint, own);
  }
  return table;
}

Ranges ranges_in(CalibrationTable table) {
  // Options are copied freely, and their ranges with them.
  return [shared = std::make_shared<const CalibrationTable>(std::move(table))](const std::string& name) {
    const auto entry = shared->tensors.find(name);
    return entry == shared->tensors.end() ? std::nullopt : std::optional(entry->second);
  };
}

EngineOptions engine_options(const Model& model, const Settings& settings, Ranges ranges) {
  for (const std::string& pattern : settings.keep_float) {
    if (std::ranges::none_of(model.nodes(), [&](const Origin& node) { return matches_any({pattern}, node); })) {
      throw UsageError("`keep_float` {0} matches no node's whole name or operator; for part of a name, write '*{0}*'",
                       pattern);
    }
  }
  EngineOptions options{.passes = {.precision = precision_named(settings.precision),
                                   .keep_float = std::bind_front(matches_any, settings.keep_float),
                                   .ranges = std::move(ranges)},
                        .kernels = {.portable = settings.portable},
                        .outputs = settings.outputs,
                        .most_nodes = settings.most_nodes,
                        .log = settings.log};
  options.detection = settings.detection;
  if (options.detection) {
    options.detection->metadata = model.metadata().properties;
    options.detection->labels = labels_in(model.metadata().properties);
  }
  if (const auto file = tuning_file(settings); file && is_present(*file)) {
    const DeviceInfo device = choose_device(list_devices(), settings.device);
    options.kernels.tuning = read_tuning(*file, device, settings.portable, settings.log);
  }
  return options;
}

Engine open_engine(const Model& model, const Settings& settings, const std::function<void(EngineOptions&)>& adjust) {
  model.require_support();
  for (const std::string& warning : model.warnings()) settings.log(Severity::Warning, warning);
  for (const std::string& name : settings.outputs) {
    if (!model.has_tensor(name)) throw UsageError("the model has no tensor \"{}\"", name);
  }
  std::optional<CalibrationTable> table = table_for(model, settings);
  EngineOptions options = engine_options(model, settings, table ? ranges_in(std::move(*table)) : Ranges());
  if (adjust) adjust(options);
  return {model, Device::shared(choose_device(list_devices(), settings.device), settings.cache_folder),
          std::move(options)};
}

}  // namespace infer
