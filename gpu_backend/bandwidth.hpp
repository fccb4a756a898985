#pragma once

#include "gpu_backend/device.hpp"

namespace infer {

/// The gigabytes a second, read and written, of the best of a few copies within the device's memory. OpenCL does not
/// tell a device's rated bandwidth, which is somewhat higher.
double measure_bandwidth(const Device& device);

}  // namespace infer
