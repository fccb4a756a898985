#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/inputs/declarations.hpp"
#include "tools/inputs/preprocessing.hpp"

namespace infer {

/// All that the command line can say. Each command offers the options that it reads; cli/grammar.cpp explains
/// them.
struct Options {
  std::string model;
  std::vector<std::string> inputs;
  ShapeOptions shapes;
  PreprocessingOptions preprocessing;
  bool json = false;

  // The device and the compiler.
  std::string device;
  std::string cache_folder;
  bool no_cache = false;
  std::string precision = "f32";
  std::string calibration;
  std::vector<std::string> keep_float;
  bool portable = false;
  std::string kernel;
  std::string layout;
  bool separate_launches = false;
  std::vector<std::string> disabled_passes;
  std::optional<int64_t> most_nodes;

  // Outputs.
  std::vector<std::string> outputs;
  std::string save;
  std::string format = "npy";
  int64_t top = 0;
  std::string labels;
  bool softmax = false;
  bool values = false;

  // Detectors.
  bool detect = false;
  std::string head;
  std::optional<double> confidence;
  std::optional<double> overlap;

  // Recordings.
  std::optional<int64_t> chunk;
  std::vector<std::string> carries;
  std::optional<int64_t> rate;

  // Comparisons.
  std::vector<std::string> expected;
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  bool lists_tensors = false;

  // Labelled samples.
  std::string folder;
  std::string truth;
  std::optional<double> largest_drop;

  // Calibration.
  std::string method;
  std::optional<double> percentile;
  std::string table_format = "json";
  std::optional<int64_t> ranking_samples;
  bool skips_ranking = false;

  // Timing.
  double warmup_ms = 200;
  double duration_seconds = 3;
  std::optional<int64_t> iterations;
  bool profile = false;
  std::string trace;
  double budget_seconds = 120;
  std::optional<int64_t> prompt_tokens;
  std::optional<int64_t> new_tokens;

  // Pictures.
  std::string after;
  bool as_text = false;

  bool checks_device = false;

  std::string shell;
};

}  // namespace infer
