#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/log.hpp"
#include "passes/quantization/ranges.hpp"

// Calibration tables as text. docs/int8.md describes the formats.

namespace infer {

/// Other tools' tables have only the tensors' ranges.
struct CalibrationTable {
  std::string method;
  int64_t samples = 0;
  std::string model;  ///< The name of its file, for messages.
  std::string fingerprint;
  std::optional<std::map<std::string, std::string>> preprocessing;
  std::map<std::string, TensorRange> tensors;

  bool operator==(const CalibrationTable&) const = default;
};

/// Reads our JSON, TensorRT's cache, or ONNX Runtime's JSON or cache. Every number in the result is a finite f32, and
/// no interval is reversed. For any other text, it throws a UsageError that says what is wrong.
CalibrationTable parse_table(std::string_view text, const Logger& log = log_nothing);

std::string to_json_table(const CalibrationTable& table);
/// Throws a UsageError for a tensor's name that the format cannot hold.
std::string to_tensorrt_cache(const CalibrationTable& table);

}  // namespace infer
