#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/stage_run.hpp"
#include "importer/model.hpp"

namespace infer {

struct StageRecipe {
  /// Imports the model for the run's inputs, which are its graph's first and have these shapes.
  std::function<Graph(Staging&, const std::vector<Extents>&)> import;
  /// What the model declares of an input's axes.
  std::function<std::optional<std::vector<Dimension>>(const std::string& input)> dimensions;
  StagePlans::Compiler compile;
  bool fixes_sizes = false;  ///< See EngineOptions.
};

/// Imports the model past the stages that the run has replayed, and makes and runs the rest.
void finish_by_import(StageRun& run, const StageRecipe& recipe);

/// See Stages::whole_graph. The run has not begun.
Graph import_whole_graph(StageRun& run, const StageRecipe& recipe);

}  // namespace infer
