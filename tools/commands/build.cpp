#include "engine/build.hpp"

#include "engine/files/file.hpp"
#include "engine/stopwatch.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"

namespace infer {

Status build_command(const Options& options) {
  const Stopwatch watch;
  const std::optional<std::filesystem::path> folder = cache_folder(options);
  if (!folder)
    throw UsageError("what is built goes to the cache folder; name one with --cache-dir, without --no-cache");
  // A run does without a cache that it cannot write, but here the work would be lost.
  create_folder(*folder);
  OutputFile(*folder / "programs.probe").append("");

  const Model model = open_model(options.model);
  const Engine engine(model, open_device(options), engine_options(model, options));
  const Declarations inputs = with_shapes(model.inputs(), options.shapes);
  // Samples show what the declarations do not: that an input comes as pixels, or the value that picks a branch.
  const NamedTensors sample = options.inputs.empty() ? NamedTensors() : single_run(model, options).inputs;
  build_ahead(engine, inputs, sample);
  print_report(BuildReport{.device = engine.device().info().name, .folder = *folder, .ms = watch.ms()}, options.json);
  return Status::Success;
}

}  // namespace infer
