#include <fmt/format.h>

#include "engine/files/words.hpp"
#include "engine/version.hpp"
#include "tools/inputs/declarations.hpp"
#include "tools/reports/reports.hpp"
#include "tools/reports/table.hpp"

namespace infer {
namespace {

std::string section(std::string_view title, const Table& rows, std::string_view alignments) {
  return fmt::format("{}:\n{}", title, rows.empty() ? "  none\n" : format_table(rows, alignments, "  "));
}

std::string ports_section(std::string_view title, const Declarations& ports) {
  // Old exporters list every weight as an input.
  constexpr int64_t kMostListedDefaults = 8;
  const int64_t defaults = std::ranges::count(ports, true, &PortDeclaration::has_default);
  Table table;
  for (const PortDeclaration& port : ports) {
    if (port.has_default && defaults > kMostListedDefaults) continue;
    table.push_back({port.name, fmt::format("{}{}", port.is_sequence ? "sequence of " : "", name_of(port.type)),
                     shape_text(port), is_required(port) ? "" : "optional"});
  }
  const std::string text = section(title, table, "<<<<");
  return defaults > kMostListedDefaults ? fmt::format("{}  and {} with initializers\n", text, defaults) : text;
}

std::string counts_section(std::string_view title, const std::map<std::string, int64_t>& counts) {
  Table table;
  for (const auto& [name, count] : counts) table.push_back({name, fmt::to_string(count)});
  return section(title, table, "<>");
}

}  // namespace

std::string to_text(const InspectReport& report) {
  Table unsupported;
  for (const auto& [type, opset, nodes, reason] : report.unsupported) {
    unsupported.push_back(
        {type, fmt::format("opset {}", opset), counted(std::ssize(nodes), "node"), nodes.front(), reason});
  }
  Table warnings;
  for (const std::string& line : report.warnings) warnings.push_back({line});
  return ports_section("inputs", report.inputs) + ports_section("outputs", report.outputs) +
         counts_section("opsets", report.opsets) + counts_section("operators", report.operators) +
         section("unsupported", unsupported, "<<><<") + (warnings.empty() ? "" : section("warnings", warnings, "<"));
}

std::string to_text(const OperatorsReport& report) { return fmt::format("{}\n", fmt::join(report.operators, "\n")); }

std::string to_text(const DevicesReport& report) {
  Table table{{"", "index", "kind", "units", "memory", "name", "platform", "driver"}};
  for (const DeviceInfo& device : report.devices) {
    table.push_back({report.chosen == device.index ? "*" : "", fmt::to_string(device.index),
                     std::string(name_of(device.kind)), fmt::to_string(device.compute_units),
                     fmt::format("{:.1f} GB", static_cast<double>(device.memory_bytes) / 1e9), device.name,
                     device.platform, device.driver});
  }
  return format_table(table, "<><>><<<");
}

std::string to_text(const DeviceCheck& report) {
  const DeviceInfo& device = report.device;
  std::string text = fmt::format("infer {} on {}, {}, driver {}, {}", version(), device.name, device.platform,
                                 device.driver, counted(device.compute_units, "compute unit"));
  text += device.cuda_capability == 0 ? "\n\n" : fmt::format(", as sm_{}\n\n", device.cuda_capability);

  std::map<Precision, std::vector<std::string>> right;
  std::string faults;
  for (const FamilyCheck& check : report.families) {
    if (check.fault.empty()) {
      right[check.precision].push_back(check.family);
    } else {
      faults += fmt::format("FAIL: {} at {} {}\n", check.family, name_of(check.precision), check.fault);
    }
  }
  for (const auto& [precision, families] : right) {
    text += fmt::format("Right at {}: {}\n", name_of(precision), fmt::join(families, ", "));
  }

  Table speeds;
  for (const DeviceCheck::Product& product : report.products) {
    speeds.push_back({fmt::format("{0} product of {1}x{1}x{1}", name_of(product.precision), report.product_side),
                      product.is_right ? fmt::format("{:.4g} TFLOP/s", product.operations_per_second / 1e12) : "FAIL",
                      product.kernel});
  }
  speeds.push_back({"copy on the device", fmt::format("{:.1f} GB/s", report.memory_bytes_per_second / 1e9), ""});
  speeds.push_back({"to the device and back", fmt::format("{:.1f} GB/s", report.link_bytes_per_second / 1e9), ""});
  return text + faults + "\n" + format_table(speeds, "<><");
}

}  // namespace infer
