#pragma once

#include "importer/model.hpp"
#include "tools/commands/options.hpp"
#include "tools/commands/status.hpp"

namespace infer {

/// Whether the options ask for a table's rows to be scored: one CSV file goes in, and another comes out.
bool scores_table(const Model& model, const Options& options);

Status score_table(const Model& model, const Options& options);

}  // namespace infer
