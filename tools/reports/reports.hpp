#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "gpu_backend/executable.hpp"
#include "tools/reports/terminal.hpp"
#include "tools/results/comparison.hpp"
#include "tools/results/ranking.hpp"

// What each command finds. text.cpp words these reports for people, and json.cpp holds every JSON key.

namespace infer {

struct OutputReport {
  NamedTensor output;
  std::filesystem::path file;  ///< Empty unless it was saved.
  std::vector<Ranking> top;    ///< One a row; empty unless it was asked for.
};

struct RunReport {
  std::string device;
  std::vector<OutputReport> outputs;
  bool lists_values = false;  ///< All of them, not just the first few.
  std::vector<Comparison> comparisons;
};

/// Of times, in milliseconds.
struct Distribution {
  double min = 0;
  double median = 0;
  double mean = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
};

struct BenchReport {
  DeviceInfo device;
  std::string precision;
  int64_t batch = 1;
  int64_t iterations = 0;
  double load_ms = 0;
  int64_t launches = 0;
  int64_t device_bytes = 0;
  double throughput = 0;  ///< Samples a second.
  Distribution latency;
  Distribution end_to_end;
  std::vector<std::string> warnings;
  std::optional<std::vector<LayerProfile>> layers;
  std::vector<Comparison> comparisons;
};

struct DevicesReport {
  std::vector<DeviceInfo> devices;
  std::optional<int> chosen;  ///< The index of the one that a run would take.
};

inline double teraflops_of(const LayerProfile& layer) {
  return static_cast<double>(layer.work.operations) / layer.ms / 1e9;
}
inline double gigabytes_per_second_of(const LayerProfile& layer) {
  return static_cast<double>(layer.work.bytes) / layer.ms / 1e6;
}
inline std::string_view name_of(DeviceInfo::Kind kind) {
  if (kind == DeviceInfo::Kind::Other) return "other";
  return kind == DeviceInfo::Kind::Gpu ? "gpu" : "cpu";
}

std::string to_text(const RunReport& report);
std::string to_text(const BenchReport& report);
std::string to_text(const DevicesReport& report);

/// Each is one line.
std::string to_json(const RunReport& report);
std::string to_json(const BenchReport& report);
std::string to_json(const DevicesReport& report);

template <class Report>
void print_report(const Report& report, bool as_json) {
  print_result(as_json ? to_json(report) : to_text(report));
}

}  // namespace infer
