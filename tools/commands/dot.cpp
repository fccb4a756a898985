#include "graph/print/dot.hpp"

#include "graph/print/text.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/files/file.hpp"
#include "tools/reports/terminal.hpp"

namespace infer {
namespace {

constexpr int kProfiledRuns = 10;

std::string timed_picture(Engine& engine, const NamedTensors& inputs) {
  auto& [graph, executable] = engine.plan(inputs);
  executable.run(without_names(inputs));
  const std::vector<LayerProfile> profile = executable.profile(kProfiledRuns);
  std::map<ValueId, double> milliseconds;
  for (size_t which = 0; const ValueId root : layers_of(graph)) milliseconds[root] = profile.at(which++).ms;
  return to_dot(graph, milliseconds);
}

std::string picture(Engine& engine, const NamedTensors& inputs, const Options& options) {
  if (options.profile) return timed_picture(engine, inputs);
  Graph graph = engine.import(inputs);
  if (options.after != "import") graph = engine.optimize(std::move(graph));
  return options.as_text ? to_text(graph) : to_dot(graph);
}

}  // namespace

Status dot_command(const Options& options) {
  const Model model(options.model);
  const Sample sample = single_sample(model, options, Unfilled::Seed);
  EngineOptions settings = engine_options(options);
  settings.passes.stop_after = options.after;
  Engine engine(model, open_device(options), settings);

  const std::string text = picture(engine, sample.inputs, options);
  if (options.save.empty()) {
    print_result(text);
  } else {
    write_file(options.save, text);
  }
  return Status::Success;
}

}  // namespace infer
