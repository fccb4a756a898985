#include "engine/build.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>

#include "engine/files/file.hpp"
#include "engine/stopwatch.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// Each of them holds the weights, and a compiler's memory.
int64_t processes_for(const Model& model) {
  constexpr int64_t kCompilerBytes = int64_t{1} << 30;
  int64_t bytes = kCompilerBytes;
  for (const std::filesystem::path& file : model.files()) {
    if (std::filesystem::is_regular_file(file)) bytes += static_cast<int64_t>(std::filesystem::file_size(file));
  }
  return std::min<int64_t>(std::thread::hardware_concurrency(),
                           sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4 / bytes);
}

/// A driver builds one program at a time in a process, so children fill the cache side by side. What they fail at, the
/// caller's own build meets again and reports. No device may be open yet.
void build_in_children(const Model& model, const Options& options, const Declarations& inputs,
                       const NamedTensors& sample) {
  const std::vector<std::vector<Shape>> classes = shapes_to_build(inputs);
  const int64_t count = std::min(processes_for(model), std::ssize(classes));
  if (count < 2) return;
  for (int64_t child = 0; child < count; ++child) {
    if (fork() != 0) continue;
    if (std::freopen("/dev/null", "w", stderr) == nullptr) std::_Exit(0);
    const auto quietly = [](const std::function<void()>& job) {
      status_of([&] { return job(), Status::Success; }, print_error);
    };
    quietly([&] {
      const Engine engine(model, open_device(options), engine_options(model, options));
      for (size_t which = child; which < classes.size(); which += count) {
        quietly([&] { build_for(engine, inputs, classes[which], sample); });
      }
    });
    std::_Exit(0);
  }
  print_progress(fmt::format("building for {} sizes", classes.size()));
  while (wait(nullptr) > 0) {
  }
  print_progress("");
}

}  // namespace

Status build_command(const Options& options) {
  const Stopwatch watch;
  const std::optional<std::filesystem::path> folder = cache_folder(options);
  if (!folder)
    throw UsageError("what is built goes to the cache folder; name one with --cache-dir, without --no-cache");
  // A run does without a cache that it cannot write, but here the work would be lost.
  create_folder(*folder);
  OutputFile(*folder / "programs.probe").append("");

  const Model model = open_model(options.model);
  const Declarations inputs = with_shapes(model.inputs(), options.shapes);
  // Samples show what the declarations do not: that an input comes as pixels, or the value that picks a branch.
  const NamedTensors sample = options.inputs.empty() ? NamedTensors() : single_run(model, options).inputs;
  build_in_children(model, options, inputs, sample);
  const Engine engine(model, open_device(options), engine_options(model, options));
  build_ahead(engine, inputs, sample);
  print_report(BuildReport{.device = engine.device().info().name, .folder = *folder, .ms = watch.ms()}, options.json);
  return Status::Success;
}

}  // namespace infer
