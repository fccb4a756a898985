#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/inputs/declarations.hpp"

namespace infer {

/// All that the command line can say. Each command offers the options that it reads; cli/command_line.cpp explains
/// them.
struct Options {
  std::string model;
  std::vector<std::string> inputs;
  ShapeOptions shapes;
  bool json = false;

  // The device and the compiler.
  std::string device;
  std::string cache_folder;
  bool no_cache = false;
  std::string precision = "f32";
  bool portable = false;
  std::string kernel;
  bool separate_launches = false;
  std::vector<std::string> disabled_passes;

  // Outputs.
  std::vector<std::string> outputs;
  std::string save;
  std::string format = "npy";
  int64_t top = 0;
  bool softmax = false;
  bool values = false;

  // Comparisons.
  std::vector<std::string> expected;
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;

  // Timing.
  double warmup_ms = 200;
  double duration_seconds = 3;
  std::optional<int64_t> iterations;
  bool profile = false;

  // Pictures.
  std::string after;
  bool as_text = false;
};

}  // namespace infer
