#include <fmt/core.h>

#include "engine/files/tuning_file.hpp"
#include "engine/stopwatch.hpp"
#include "engine/tuning/tuner.hpp"
#include "graph/error.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"

namespace infer {

Status tune_command(const Options& options) {
  const Stopwatch whole;
  const std::optional<std::filesystem::path> file = tuning_file(options);
  if (!file) throw UsageError("tuning is kept in the cache folder; name one with --cache-dir, without --no-cache");
  if (!options.kernel.empty()) throw UsageError("--kernel would override what is being tuned");
  const Model model = open_model(options.model);
  const NamedTensors inputs = single_run(model, options).inputs;
  const EngineOptions settings = timing_options(model, options);
  if (const auto warning = timing_only_warning(model, options)) print_note(*warning);
  const Device device = open_device(options);
  const auto keep = [&](const Tuning& choices) { add_tuning(*file, device.info(), options.portable, choices); };
  keep({});  // A file that cannot be written shows before the work.

  Tuner tuner(model, device, settings, inputs);
  const int64_t candidates = tuner.untried();
  Tuning changes;
  // A round cannot be cut short, so one starts only if another as long as the last would fit.
  for (double round_ms = 0; tuner.untried() > 0 && whole.ms() + round_ms < options.budget_seconds * 1000;) {
    const Stopwatch round;
    const Tuning found = tuner.run_round();
    keep(found);
    changes.insert(found.begin(), found.end());
    round_ms = round.ms();
    print_status("tuning", fmt::format("{} of {} candidates tried, {:.2f} times as fast", candidates - tuner.untried(),
                                       candidates, tuner.speedup()));
  }
  print_report(TuneReport{.device = device.info().name,
                          .file = *file,
                          .problems = tuner.problems(),
                          .tried = candidates - tuner.untried(),
                          .untried = tuner.untried(),
                          .changed = std::ssize(changes),
                          .speedup = tuner.speedup()},
               options.json);
  return Status::Success;
}

}  // namespace infer
