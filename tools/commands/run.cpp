#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/saving.hpp"

namespace infer {

Status run_command(const Options& options) {
  const Model model(options.model);
  const Sample sample = single_sample(model, options, Unfilled::Refuse);
  Engine engine(model, open_device(options), engine_options(options));
  NamedTensors outputs = engine.run(sample.inputs);

  RunReport report{.device = engine.device().info().name, .lists_values = options.values};
  report.comparisons = compare_with_files(outputs, options.expected, tolerance_of(options));
  for (NamedTensor& output : outputs) {
    if (options.softmax) output.tensor = probabilities(output.tensor);
    report.outputs.push_back({.output = output});
    if (options.top > 0) report.outputs.back().top = rank_classes(output.tensor, options.top);
  }
  if (!options.save.empty()) {
    for (size_t which = 0; const auto& file : save_outputs(outputs, options.save, options.format)) {
      report.outputs[which++].file = file;
    }
  }
  print_report(report, options.json);
  return all_pass(report.comparisons) ? Status::Success : Status::ResultsDiffer;
}

}  // namespace infer
