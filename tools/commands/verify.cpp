#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"

namespace infer {

Status verify_command(const Options& options) {
  const Model model = open_model(options.model);
  const NamedTensors inputs = single_run(model, options).inputs;
  const EngineOptions settings = engine_options(model, options);
  const Device device = open_device(options);
  const VerifyReport report{.device = device.info().name,
                            .precision = options.precision,
                            .drift = find_drift(model, device, settings, inputs, tolerance_of(options)),
                            .lists_tensors = options.lists_tensors};
  print_report(report, options.json);
  return all_pass(report.drift.tensors) ? Status::Success : Status::ResultsDiffer;
}

}  // namespace infer
