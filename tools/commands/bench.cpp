#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>

#include "engine/files/file.hpp"
#include "engine/stopwatch.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/commands/sources.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/expectations.hpp"
#include "tools/results/timings.hpp"
#include "tools/samples/batch_axes.hpp"

namespace infer {
namespace {

constexpr int64_t kFewestIterations = 3;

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

/// Queues inferences on inputs that are on the device already. A model that runs in stages needs the host between
/// them, so there each inference is a whole run.
class Queue {
 public:
  Queue(Engine& engine, const NamedTensors& inputs) : engine_(engine), inputs_(inputs) {
    if (engine.plans().size() != 1) return;
    const StagePlan& plan = *engine.plans().front();
    if (std::ranges::any_of(plan.slots, [&](size_t slot) { return slot >= inputs.size(); })) return;
    only_ = &plan.executable;
  }

  bool is_staged() const { return only_ == nullptr; }

  void enqueue() {
    if (is_staged()) {
      engine_.run(inputs_);
    } else {
      only_->enqueue();
    }
  }

  void finish() {
    if (!is_staged()) only_->finish();
  }

  double inferences_per_second(int64_t count) {
    const Stopwatch watch;
    // Some drivers' queues have no bound of their own.
    constexpr int64_t kMostQueued = 1000;
    for (int64_t done = 1; done <= count; ++done) {
      enqueue();
      if (done % kMostQueued == 0) finish();
    }
    finish();
    return static_cast<double>(count) * 1000 / watch.ms();
  }

 private:
  Engine& engine_;
  const NamedTensors& inputs_;
  const Executable* only_ = nullptr;
};

/// On three threads, so that one inference is copied in and one out while a third runs.
double inferences_per_second_with_copies(const Engine& engine, const NamedTensors& inputs, int64_t count) {
  constexpr int64_t kThreads = 3;
  const auto time_ms = [&](int64_t runs) {
    const Stopwatch watch;
    std::atomic<int64_t> left = runs;
    const auto work = [&] {
      while (left-- > 0) engine.run(inputs);
    };
    std::vector<std::future<void>> threads;
    while (std::ssize(threads) < kThreads) threads.push_back(std::async(std::launch::async, work));
    for (std::future<void>& thread : threads) thread.get();
    return watch.ms();
  };
  time_ms(kThreads);  // Each gets its run context.
  return static_cast<double>(count) * 1000 / time_ms(count);
}

/// Returns the last timed inference's outputs, in which a fault that needs a warm device shows too.
NamedTensors measure(Engine& engine, const NamedTensors& inputs, const Options& options, BenchReport& report) {
  Queue queue(engine, inputs);
  for (const Stopwatch warmup; warmup.ms() < options.warmup_ms;) queue.inferences_per_second(1);

  std::vector<double> enqueue_times;
  report.latency = distribution_of(time_each(options, [&] {
    const Stopwatch watch;
    queue.enqueue();
    enqueue_times.push_back(watch.ms());
    queue.finish();
  }));
  report.iterations = std::ssize(enqueue_times);
  report.throughput = static_cast<double>(report.batch) * queue.inferences_per_second(report.iterations);
  report.end_to_end_throughput =
      static_cast<double>(report.batch) * inferences_per_second_with_copies(engine, inputs, report.iterations);
  report.warnings = warnings_about(report.latency, queue.is_staged(), distribution_of(enqueue_times).median);
  NamedTensors outputs;
  report.end_to_end = distribution_of(time_each(options, [&] { outputs = engine.run(inputs); }));
  return outputs;
}

int64_t batch_of(const NamedTensors& inputs) {
  const auto batched = std::ranges::find_if(inputs, [](const auto& input) { return input.tensor.shape().size() > 1; });
  return batched == inputs.end() ? 1 : batched->tensor.shape().front();
}

}  // namespace

Status bench_command(const Options& options) {
  if (std::error_code ignored;
      std::filesystem::is_directory(options.model, ignored) || options.prompt_tokens || options.new_tokens) {
    return bench_text_command(options);
  }
  const Stopwatch loading;
  const Model model = open_model(options.model);
  protect_sources(model, options);
  const SingleRun sample = single_run(model, options);
  const EngineOptions settings = timing_options(model, options);
  Engine engine(model, open_device(options), settings);
  engine.run(sample.inputs);

  BenchReport report{.device = engine.device().info(),
                     .precision = options.precision,
                     .batch = options.shapes.batch.value_or(batch_of(sample.inputs)),
                     .load_ms = loading.ms()};
  for (const StagePlan* plan : engine.plans()) {
    report.launches += plan->executable.launches();
    report.device_bytes += plan->executable.device_bytes();
  }
  const NamedTensors outputs = measure(engine, sample.inputs, options, report);
  if (const auto warning = timing_only_warning(model, options)) report.warnings.push_back(*warning);
  if (!options.expected.empty()) {
    const Declarations ports = model.outputs();
    const NamedTensors first = BatchAxes(model.inputs(), ports).part(outputs, 0, sample.copies);
    report.comparisons = compare_with_files(first, ports, options.expected, tolerance_of(options));
  }
  if (options.profile || !options.trace.empty()) {
    const std::vector<LayerProfile> layers = engine.profile(report.iterations);
    if (options.profile) report.layers = layers;
    if (!options.trace.empty()) write_file(options.trace, to_json(Timeline{report.device.name, layers}));
  }

  print_report(report, options.json);
  for (const std::string& warning : report.warnings) print_status("warning", warning);
  return all_pass(report.comparisons) ? Status::Success : Status::ResultsDiffer;
}

}  // namespace infer
