#pragma once

#include "engine/checking/comparison.hpp"
#include "engine/settings.hpp"
#include "tools/commands/options.hpp"
#include "tools/samples/sample_set.hpp"

// From the options that the commands share to the objects that they work with.

namespace infer {

Settings settings_of(const Options& options);

/// Throws a ModelError that lists every unsupported operator, so that none shows only after long work.
Model open_model(const std::filesystem::path& path);
/// Names the device on stderr.
Device open_device(const Options& options);

std::optional<std::filesystem::path> cache_folder(const Options& options);
/// Nothing without a cache folder.
std::optional<std::filesystem::path> tuning_file(const Options& options);

EngineOptions engine_options(const Model& model, const Options& options);
/// For a command that needs no results, and so can do without a calibration table.
EngineOptions timing_options(const Model& model, const Options& options);
/// Why those options would give wrong results, if they would.
std::optional<std::string> timing_only_warning(const Model& model, const Options& options);

Tolerance tolerance_of(const Options& options);

/// For many samples, `--batch` leaves the inputs' shapes open, as it says how many run together.
SampleFormat sample_format(const Model& model, const Options& options, bool has_many_samples);
SampleSet samples_of(const Model& model, const Options& options);

/// The inputs for a command that looks at one run. What the arguments leave out is seeded.
struct SingleRun {
  NamedTensors inputs;
  /// How often one given sample is repeated to fill the batch.
  int64_t copies = 1;
};
SingleRun single_run(const Model& model, const Options& options);

}  // namespace infer
