#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "engine/files/calibration_table.hpp"

// From what a user says to what an engine needs. Failures are UsageErrors.
//
// Messages below the command name a setting in backticks, as `keep_float`, which the command turns into its flag.

namespace infer {

/// The choices that the command and the library have in common.
struct Settings {
  std::string precision = "f32";
  std::string device;  ///< See `choose_device`.
  std::string calibration;
  std::vector<std::string> keep_float;
  std::vector<std::string> outputs;
  std::optional<std::filesystem::path> cache_folder;
  bool portable = false;
  int64_t most_nodes = kDefaultMostNodes;
  Logger log = log_nothing;
  /// Its metadata and labels come from the model.
  std::optional<Detection> detection;
};

/// With the defaults that INFER_PRECISION, INFER_DEVICE and INFER_CACHE_DIR give.
Settings settings_from_environment();
/// infer/ in the user's cache folder, if the user has one.
std::optional<std::filesystem::path> default_cache_folder();

Precision precision_named(std::string_view name);
/// Nothing without a cache folder.
std::optional<std::filesystem::path> tuning_file(const Settings& settings);

/// Whether they ask for int8 on a float model, without a calibration table.
bool lacks_table(const Model& model, const Settings& settings);
/// The table that they name, if any. It must not be known to be for another model.
std::optional<CalibrationTable> table_for(const Model& model, const Settings& settings);
Ranges ranges_in(CalibrationTable table);

EngineOptions engine_options(const Model& model, const Settings& settings, Ranges ranges);
/// Reads the files that the settings name, and opens their device. An unsupported model is a ModelError.
/// `adjust` has the last word on the options.
Engine open_engine(const Model& model, const Settings& settings,
                   const std::function<void(EngineOptions&)>& adjust = {});

}  // namespace infer
