#include <array>

#include "engine/c_api/boundary.hpp"
#include "engine/c_api/handles.hpp"

struct infer_devices {  // NOLINT(readability-identifier-naming)
  std::vector<infer_device> list;
};

infer_status infer_devices_list(infer_devices** devices) {
  return infer::creating(devices, [] {
    infer_devices found;
    for (const infer::DeviceInfo& info : infer::list_devices()) found.list.push_back({info});
    return found;
  });
}

size_t infer_devices_count(const infer_devices* devices) { return devices->list.size(); }
const infer_device* infer_devices_at(const infer_devices* devices, size_t index) {
  return infer::item_at(devices->list, index);
}
void infer_devices_free(infer_devices* devices) { delete devices; }

size_t infer_device_index(const infer_device* device) { return device->info.index; }
const char* infer_device_name(const infer_device* device) { return device->info.name.c_str(); }
const char* infer_device_kind(const infer_device* device) {
  return std::array{"gpu", "cpu", "other"}[static_cast<size_t>(device->info.kind)];
}
const char* infer_device_platform(const infer_device* device) { return device->info.platform.c_str(); }
const char* infer_device_driver(const infer_device* device) { return device->info.driver.c_str(); }
int64_t infer_device_memory_bytes(const infer_device* device) { return device->info.memory_bytes; }
