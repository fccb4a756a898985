#pragma once

#include <optional>

#include "importer/model.hpp"
#include "tools/inputs/input_file.hpp"

namespace infer {

/// A recording in the input's type and shape. Throws a UsageError if it has another sample rate than `rate`.
Tensor fit_recording(const InputFile& file, const PortDeclaration& input, std::optional<int64_t> rate);

}  // namespace infer
