#pragma once

#include "tools/commands/options.hpp"
#include "tools/engine/engine.hpp"
#include "tools/inputs/sample.hpp"
#include "tools/results/comparison.hpp"

// From the options that the commands share to the objects that they work with.

namespace infer {

/// Names the device on stderr.
Device open_device(const Options& options);

EngineOptions engine_options(const Options& options);
Tolerance tolerance_of(const Options& options);

/// The inputs for a command that runs the model on one set of them.
Sample single_sample(const Model& model, const Options& options, Unfilled unfilled);

}  // namespace infer
