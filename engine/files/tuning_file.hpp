#pragma once

#include <filesystem>

#include "engine/log.hpp"
#include "gpu_backend/selector.hpp"

// One JSON file holds the tuning for every device and driver, and apart from that, for their portable kernels.

namespace infer {

/// Empty if the file has none. One that cannot be understood gets a note, since going without only costs time.
Tuning read_tuning(const std::filesystem::path& file, const DeviceInfo& device, bool portable, const Logger& log);

/// Adds to what the file holds now. Throws a UsageError if it cannot be written, or not without losing its contents.
void add_tuning(const std::filesystem::path& file, const DeviceInfo& device, bool portable, const Tuning& tuning);

}  // namespace infer
