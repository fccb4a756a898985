#pragma once

#include "engine/files/calibration_table.hpp"
#include "tools/inputs/preprocessing.hpp"

// What a table was made from, and whether that is what it is being used for.

namespace infer {

/// The steps that these options ask for, by their flags' names, and alike however their values were spelled.
std::map<std::string, std::string> preprocessing_steps(const PreprocessingOptions& options);

/// Warns if the table's samples were prepared in another way.
void compare_preprocessing(const CalibrationTable& table, const PreprocessingOptions& options);

/// The same range for every tensor, with which a model is as fast as with real ones but gives wrong results.
Ranges made_up_ranges();

}  // namespace infer
