#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "graph/target.hpp"
#include "passes/quantization/ranges.hpp"

namespace infer {

struct PassOptions {
  Precision precision = Precision::F32;
  /// Picks the model's nodes that stay in f32 at a reduced precision. Empty for none.
  std::function<bool(const Origin&)> keep_float;
  /// Stores and multiplies no halves of its own making, in a model that declares them either: for a run that
  /// overflowed.
  bool avoids_halves = false;
  /// At the precision Int8, float layers are quantized by these. Without any, they stay in f16.
  Ranges ranges;
  /// Passes to skip. Without `fuse`, each value gets a kernel of its own.
  std::vector<std::string> disabled;
  /// The last pass to run; empty for all of them.
  std::string stop_after;

  bool disables(std::string_view pass) const { return std::ranges::find(disabled, pass) != disabled.end(); }
};

/// The passes' names, in the order in which they run.
std::vector<std::string_view> pass_names();

/// Turns an imported graph into one that the target can run, verifying it after each pass.
/// Throws a UsageError if the options name a pass that does not exist.
Graph run_passes(Graph graph, const Target& target, const PassOptions& options);

}  // namespace infer
