#pragma once

#include "importer/model.hpp"
#include "tools/commands/options.hpp"
#include "tools/files/sources.hpp"

namespace infer {

/// Every file that a command reads. Throws a UsageError if `-o` or `--trace` names one of them.
Sources protect_sources(const Model& model, const Options& options);

}  // namespace infer
