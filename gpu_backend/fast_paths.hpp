#pragma once

#include <string>
#include <string_view>

#include "gpu_backend/configuration.hpp"

namespace infer {

/// Why a region's product runs in `configuration` although the device has the tile machine. Empty if there is no such
/// product, or nothing faster to miss.
std::string_view missed_fast_path(const Problem& problem, const std::string& configuration);

}  // namespace infer
