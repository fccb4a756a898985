#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <numeric>

#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"

namespace infer {
namespace {

constexpr int64_t kFewestIterations = 3;
constexpr int64_t kMostProfiledRuns = 25;

class Stopwatch {
 public:
  double ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

Distribution distribution_of(std::vector<double> times) {
  std::ranges::sort(times);
  const auto count = static_cast<double>(times.size());
  const auto percentile = [&](double share) {
    const double place = share * (count - 1);
    const double below = std::floor(place);
    return std::lerp(times[static_cast<size_t>(below)], times[static_cast<size_t>(std::ceil(place))], place - below);
  };
  return {.min = times.front(),
          .median = percentile(0.5),
          .mean = std::clamp(std::reduce(times.begin(), times.end()) / count, times.front(), times.back()),
          .p90 = percentile(0.9),
          .p99 = percentile(0.99),
          .max = times.back()};
}

/// The time of each call. Without a number of iterations, this takes a third of the duration, as there are three
/// measurements.
std::vector<double> time_each(const Options& options, const std::function<void()>& action) {
  std::vector<double> times;
  const double budget_ms = options.iterations ? 0 : options.duration_seconds * 1000 / 3;
  for (const Stopwatch all;
       std::ssize(times) < options.iterations.value_or(kFewestIterations) || all.ms() < budget_ms;) {
    const Stopwatch one;
    action();
    times.push_back(one.ms());
  }
  return times;
}

double inferences_per_second(Executable& executable, int64_t count) {
  const Stopwatch watch;
  for (int64_t done = 0; done < count; ++done) executable.enqueue();
  executable.finish();
  return static_cast<double>(count) * 1000 / watch.ms();
}

std::vector<std::string> warnings_about(const BenchReport& report, double enqueue_ms) {
  std::vector<std::string> warnings;
  const Distribution& latency = report.latency;
  if (latency.p90 > 1.2 * latency.median) {
    warnings.push_back(
        fmt::format("the timings are unstable: p90 is {:.0f}% above the median. Is the device in other "
                    "use, or is --warmup too short?",
                    100 * (latency.p90 / latency.median - 1)));
  }
  if (enqueue_ms > 0.8 * latency.median) {
    warnings.push_back(
        fmt::format("the host's launches are the limit: queueing them takes {:.0f}% of the latency. A "
                    "larger --batch would use the device better",
                    100 * enqueue_ms / latency.median));
  }
  return warnings;
}

void measure(Executable& executable, const std::vector<Tensor>& inputs, const Options& options, BenchReport& report) {
  for (const Stopwatch warmup; warmup.ms() < options.warmup_ms;) inferences_per_second(executable, 1);

  std::vector<double> enqueue_times;
  report.latency = distribution_of(time_each(options, [&] {
    const Stopwatch watch;
    executable.enqueue();
    enqueue_times.push_back(watch.ms());
    executable.finish();
  }));
  report.iterations = std::ssize(enqueue_times);
  report.throughput = static_cast<double>(report.batch) * inferences_per_second(executable, report.iterations);
  report.end_to_end = distribution_of(time_each(options, [&] { executable.run(inputs); }));
  report.warnings = warnings_about(report, distribution_of(enqueue_times).median);
}

int64_t batch_of(const NamedTensors& inputs) {
  const auto batched = std::ranges::find_if(inputs, [](const auto& input) { return input.tensor.shape().size() > 1; });
  return batched == inputs.end() ? 1 : batched->tensor.shape().front();
}

}  // namespace

Status bench_command(const Options& options) {
  const Stopwatch loading;
  const Model model(options.model);
  const Sample sample = single_sample(model, options, Unfilled::Seed);
  const std::vector<Tensor> inputs = without_names(sample.inputs);
  Engine engine(model, open_device(options), engine_options(options));
  auto& [graph, executable] = engine.plan(sample.inputs);
  executable.run(inputs);

  BenchReport report{.device = engine.device().info(),
                     .precision = options.precision,
                     .batch = options.shapes.batch.value_or(batch_of(sample.inputs)),
                     .load_ms = loading.ms(),
                     .launches = executable.launches(),
                     .device_bytes = executable.device_bytes()};
  measure(executable, inputs, options, report);
  // What the last timed inference left is checked, so that a fault which needs a warm device shows too.
  const NamedTensors outputs = named_outputs(graph, executable.download());
  report.comparisons = compare_with_files(outputs, options.expected, tolerance_of(options));
  if (options.profile) {
    report.layers = executable.profile(static_cast<int>(std::min(report.iterations, kMostProfiledRuns)));
  }

  print_report(report, options.json);
  for (const std::string& warning : report.warnings) print_status("warning", warning);
  return all_pass(report.comparisons) ? Status::Success : Status::ResultsDiffer;
}

}  // namespace infer
