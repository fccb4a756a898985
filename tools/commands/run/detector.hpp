#pragma once

#include "engine/detection/detection.hpp"
#include "importer/model.hpp"
#include "tools/commands/options.hpp"

// What `--detect` adds to a run.

namespace infer {

Detection detection_of(const Model& model, const Options& options);

/// The options, with the geometry and the scale that such a detector usually takes wherever they say nothing of those.
Options with_detector_defaults(Options options, const Model& model, const Detection& detection);

}  // namespace infer
