#include <random>

#include "engine/generation/generator.hpp"
#include "engine/stopwatch.hpp"
#include "gpu_backend/bandwidth.hpp"
#include "graph/error.hpp"
#include "graph/output_file.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/timings.hpp"

namespace infer {
namespace {

struct TextTimes {
  double first_token_ms;
  double later_token_ms;
};

/// Each text's prompt starts with another token, so that none finds its start in the cache.
TextTimes time_text(Generator& generator, int64_t text, int64_t prompt_tokens, int64_t new_tokens) {
  constexpr int64_t kSurelyKnown = 100;
  const int64_t vocabulary = generator.folder().vocabulary.value_or(kSurelyKnown);
  std::minstd_rand random(text + 1);
  Tokens prompt{text % vocabulary};
  while (std::ssize(prompt) < prompt_tokens) prompt.push_back(static_cast<int64_t>(random()) % vocabulary);

  const Stopwatch watch;
  generator.start({prompt}, new_tokens);
  generator.next();
  const double first_ms = watch.ms();
  for (int64_t token = 1; token < new_tokens; ++token) generator.next();
  return {first_ms, (watch.ms() - first_ms) / static_cast<double>(new_tokens - 1)};
}

}  // namespace

Status bench_text_command(const Options& options) {
  const int64_t prompt_tokens = options.prompt_tokens.value_or(128);
  const int64_t new_tokens = options.new_tokens.value_or(256);
  if (new_tokens < 2) throw UsageError("--new-tokens must be at least 2, as the first is timed apart");
  if (!options.inputs.empty() || !options.expected.empty() || options.shapes.batch.value_or(1) != 1) {
    throw UsageError("a language model is timed on one seeded prompt; --prompt-tokens sets its length");
  }

  Generator generator(options.model, settings_of(options));
  const LanguageFolder& folder = generator.folder();
  if (new_tokens + (folder.encoder ? 0 : prompt_tokens) > folder.context_length) {
    throw UsageError("--prompt-tokens {} and --new-tokens {} do not fit the model's context of {}", prompt_tokens,
                     new_tokens, folder.context_length);
  }
  TextBenchReport report{.device = generator.engine().device().info().name,
                         .precision = options.precision,
                         .prompt_tokens = prompt_tokens,
                         .new_tokens = new_tokens};
  print_status("device", report.device);

  generator.set_stop_tokens({});
  time_text(generator, 0, prompt_tokens, new_tokens);  // It builds the kernels.
  std::vector<double> first_times;
  std::vector<double> later_times;
  const double budget_ms = options.iterations ? 0 : options.duration_seconds * 1000;
  for (const Stopwatch all; std::ssize(first_times) < options.iterations.value_or(1) || all.ms() < budget_ms;) {
    const TextTimes times = time_text(generator, std::ssize(first_times) + 1, prompt_tokens, new_tokens);
    first_times.push_back(times.first_token_ms);
    later_times.push_back(times.later_token_ms);
  }
  report.first_token_ms = distribution_of(first_times).median;
  report.tokens_per_second = 1000 / distribution_of(later_times).median;
  report.gigabytes_per_second = static_cast<double>(generator.weight_bytes()) * report.tokens_per_second / 1e9;
  report.device_bytes = generator.device_bytes();
  report.bandwidth_share = report.gigabytes_per_second / measure_bandwidth(generator.engine().device());
  if (options.profile || !options.trace.empty()) {
    const std::vector<LayerProfile> layers = generator.engine().profile(new_tokens);
    if (options.profile) report.layers = layers;
    if (!options.trace.empty()) write_file(options.trace, to_json(Timeline{report.device, layers}));
  }
  print_report(report, options.json);
  return Status::Success;
}

}  // namespace infer
