#pragma once

#include <filesystem>

#include "engine/files/calibration_table.hpp"
#include "importer/model.hpp"
#include "tools/inputs/preprocessing.hpp"

// What a table was made from, and whether that is what it is being used for.

namespace infer {

/// The steps that these options ask for, by their flags' names, and alike however their values were spelled.
std::map<std::string, std::string> preprocessing_steps(const PreprocessingOptions& options);

/// Throws a UsageError that names the file, unless it is a table and not known to be for another model.
CalibrationTable read_table(const std::filesystem::path& path, const Model& model);

/// Warns if the table's samples were prepared in another way.
void compare_preprocessing(const CalibrationTable& table, const PreprocessingOptions& options);

Ranges ranges_in(CalibrationTable table);
/// The same range for every tensor, with which a model is as fast as with real ones but gives wrong results.
Ranges made_up_ranges();

}  // namespace infer
