#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"

namespace infer {

Status inspect_command(const Options& options) {
  const Model model(options.model);
  print_report(InspectReport{model.inputs(), model.outputs(), model.opsets(), model.operator_counts(),
                             model.unsupported(), model.warnings()},
               options.json);
  return Status::Success;
}

Status ops_command(const Options& options) {
  print_report(OperatorsReport{supported_operators()}, options.json);
  return Status::Success;
}

Status devices_command(const Options& options) {
  if (options.checks_device) {
    const DeviceCheck check = check_device(open_device(options));
    print_report(check, options.json);
    return check.passes() ? Status::Success : Status::ResultsDiffer;
  }
  const std::vector<DeviceInfo> devices = list_devices();
  print_report(DevicesReport{devices, choose_device(devices, options.device).index}, options.json);
  return Status::Success;
}

}  // namespace infer
