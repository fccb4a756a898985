#pragma once

#include "gpu_backend/configuration.hpp"

namespace infer {

/// The only family for a region whose root is a Forest, and for no other.
std::vector<Configuration> forest_kernels(const Problem& problem);

}  // namespace infer
