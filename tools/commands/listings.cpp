#include "tools/commands/commands.hpp"
#include "tools/reports/reports.hpp"

namespace infer {

Status devices_command(const Options& options) {
  const std::vector<DeviceInfo> devices = list_devices();
  print_report(DevicesReport{devices, choose_device(devices, options.device).index}, options.json);
  return Status::Success;
}

}  // namespace infer
