#include "graph/print/dot.hpp"

#include "engine/files/file.hpp"
#include "graph/print/text.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/commands/sources.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

constexpr int kProfiledRuns = 10;

/// A picture for each stage, if there are several.
std::string timed_picture(Engine& engine, const NamedTensors& inputs) {
  engine.run(inputs);
  std::string text;
  for (const StagePlan* plan : engine.plans()) {
    const std::vector<LayerProfile> profile = plan->executable.profile(kProfiledRuns);
    const Graph graph = plan->executable.graph();
    std::map<ValueId, double> milliseconds;
    for (size_t which = 0; const ValueId root : layers_of(graph)) milliseconds[root] = profile.at(which++).ms;
    text += to_dot(graph, milliseconds);
  }
  return text;
}

std::string picture(const Model& model, const NamedTensors& inputs, const Options& options) {
  EngineOptions settings = timing_options(model, options);
  if (const auto warning = timing_only_warning(model, options)) print_note(*warning);
  Engine engine(model, open_device(options), settings);
  if (options.profile) return timed_picture(engine, inputs);

  Graph graph = engine.import(inputs);
  if (options.after != "import") {
    settings.passes.stop_after = options.after;
    graph = run_passes(std::move(graph), Selector(engine.device().info(), settings.kernels), settings.passes);
  }
  return options.as_text ? to_text(graph) : to_dot(graph);
}

}  // namespace

Status dot_command(const Options& options) {
  const Model model = open_model(options.model);
  protect_sources(model, options);
  const std::string text = picture(model, single_run(model, options).inputs, options);
  if (options.save.empty()) {
    print_result(text);
  } else {
    write_file(options.save, text);
  }
  return Status::Success;
}

}  // namespace infer
