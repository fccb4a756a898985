#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/calibration/sensitivity.hpp"
#include "engine/checking/comparison.hpp"
#include "engine/checking/drift.hpp"
#include "engine/checking/known_answers.hpp"
#include "gpu_backend/executable.hpp"
#include "tools/boxes/boxes.hpp"
#include "tools/inputs/fitting.hpp"
#include "tools/results/ranking.hpp"
#include "tools/results/timings.hpp"
#include "tools/terminal/terminal.hpp"

// What each command finds. The text files word these reports for people, and json.cpp holds every JSON key.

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
  std::filesystem::path sample;  ///< Empty for a single run.
  std::optional<int64_t> row;    ///< In the file that stacks the samples' outputs.
  std::optional<Transform> transform;
  std::optional<std::vector<DetectedBox>> detections;
  std::filesystem::path picture;  ///< Of the detections; empty unless it was saved.
};

struct TableReport {
  std::string device;
  std::filesystem::path file;
  int64_t rows = 0;
};

struct FailedSample {
  std::filesystem::path sample;
  std::string error;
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
  double end_to_end_throughput = 0;
  Distribution latency;
  Distribution end_to_end;
  std::vector<std::string> warnings;
  std::optional<std::vector<LayerProfile>> layers;
  std::vector<Comparison> comparisons;
};

struct TextBenchReport {
  std::string device;
  std::string precision;
  int64_t prompt_tokens = 0;
  int64_t new_tokens = 0;
  double first_token_ms = 0;
  double tokens_per_second = 0;
  double gigabytes_per_second = 0;  ///< Of weights.
  double bandwidth_share = 0;
  int64_t device_bytes = 0;
  std::optional<std::vector<LayerProfile>> layers;  ///< Of the last step.
};

/// In Chrome's trace event format, which Perfetto opens.
struct Timeline {
  std::string device;
  std::vector<LayerProfile> layers;
};

struct BuildReport {
  std::string device;
  std::filesystem::path folder;
  double ms = 0;
};

struct TuneReport {
  std::string device;
  std::filesystem::path file;
  int64_t problems = 0;
  int64_t tried = 0;
  int64_t untried = 0;
  int64_t changed = 0;  ///< The problems that got a faster kernel.
  double speedup = 1;
};

struct CalibrateReport {
  std::string device;
  std::filesystem::path file;
  std::string method;
  int64_t samples = 0;
  int64_t failed = 0;
  int64_t tensors = 0;
  int64_t ranking_samples = 0;
  std::vector<LayerCost> layers;
};

struct VerifyReport {
  std::string device;
  std::string precision;
  Drift drift;
  bool lists_tensors = false;
};

struct TestCase {
  std::filesystem::path folder;
  std::vector<Comparison> comparisons;
  std::optional<std::string> error;  ///< Why it could not run.

  bool passes() const { return !error && all_pass(comparisons); }
};

/// As text it is only the total, since the cases are printed as they finish.
struct TestReport {
  std::string device;
  std::vector<TestCase> cases;

  int64_t passed() const { return std::ranges::count_if(cases, &TestCase::passes); }
};

/// In percent.
struct Accuracy {
  double top1 = 0;
  double top5 = 0;
};

struct EvalReport {
  /// The same samples in f32.
  struct Baseline {
    Accuracy accuracy;
    double agreement;  ///< The percentage of samples for which both put the same class first.
    double signal_to_noise_db;
  };

  std::string device;
  std::string precision;
  int64_t samples = 0;
  int64_t failed = 0;
  Accuracy accuracy;
  std::optional<Baseline> baseline;
};

struct InspectReport {
  std::vector<PortDeclaration> inputs;
  std::vector<PortDeclaration> outputs;
  std::map<std::string, int64_t> opsets;
  std::map<std::string, int64_t> operators;
  std::vector<UnsupportedOperator> unsupported;
  std::vector<std::string> warnings;
};

struct OperatorsReport {
  std::vector<std::string> operators;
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

std::string to_text(const Comparison& result);
std::string to_text(const RunReport& report);
std::string to_text(const TableReport& report);
std::string to_text(const BenchReport& report);
std::string to_text(const BuildReport& report);
std::string to_text(const TextBenchReport& report);
std::string to_text(const TuneReport& report);
std::string to_text(const CalibrateReport& report);
std::string to_text(const VerifyReport& report);
std::string to_text(const TestCase& result);
std::string to_text(const TestReport& report);
std::string to_text(const EvalReport& report);
std::string to_text(const InspectReport& report);
std::string to_text(const OperatorsReport& report);
std::string to_text(const DevicesReport& report);
std::string to_text(const DeviceCheck& report);

/// Each is one line.
std::string to_json(const RunReport& report);
std::string to_json(const TableReport& report);
std::string to_json(const FailedSample& report);
std::string to_json(const BenchReport& report);
std::string to_json(const TextBenchReport& report);
std::string to_json(const Timeline& report);
std::string to_json(const BuildReport& report);
std::string to_json(const TuneReport& report);
std::string to_json(const CalibrateReport& report);
std::string to_json(const VerifyReport& report);
std::string to_json(const TestReport& report);
std::string to_json(const EvalReport& report);
std::string to_json(const InspectReport& report);
std::string to_json(const OperatorsReport& report);
std::string to_json(const DevicesReport& report);
std::string to_json(const DeviceCheck& report);

template <class Report>
void print_report(const Report& report, bool as_json) {
  print_result(as_json ? to_json(report) : to_text(report));
}

}  // namespace infer
