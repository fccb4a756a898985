#include "engine/files/tuning_file.hpp"

#include <nlohmann/json.hpp>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr int kTuningVersion = 1;

using Devices = std::map<std::string, Tuning>;

std::string key_of(const DeviceInfo& device, bool portable) {
  return fmt::format("{}, driver {}{}", device.name, device.driver, portable ? ", portable" : "");
}

Devices read_devices(const std::filesystem::path& file) {
  if (!is_present(file)) return {};
  try {
    const auto document = nlohmann::json::parse(read_file(file));
    if (const int version = document.at("version"); version != kTuningVersion) {
      throw UsageError("the tuning in {} has version {}, but this infer reads {}", file.string(), version,
                       kTuningVersion);
    }
    return document.at("devices").get<Devices>();
  } catch (const nlohmann::json::exception&) {
    throw UsageError("the tuning in {} is damaged; delete it and run infer tune again", file.string());
  }
}

}  // namespace

Tuning read_tuning(const std::filesystem::path& file, const DeviceInfo& device, bool portable, const Logger& log) {
  try {
    return read_devices(file)[key_of(device, portable)];
  } catch (const UsageError& error) {
    log(Severity::Note, error.what());
    return {};
  }
}

void add_tuning(const std::filesystem::path& file, const DeviceInfo& device, bool portable, const Tuning& tuning) {
  Devices devices = read_devices(file);
  for (const auto& [problem, configuration] : tuning) devices[key_of(device, portable)][problem] = configuration;
  create_folder(file.parent_path());
  write_file(file, nlohmann::ordered_json{{"version", kTuningVersion}, {"devices", devices}}.dump(2) + "\n");
}

}  // namespace infer
