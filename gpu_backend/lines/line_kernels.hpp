#pragma once

#include "gpu_backend/configuration.hpp"

namespace infer {

/// The only family for a region whose root is a Scatter, a Cumulative or a Sort, and for no other.
std::vector<Configuration> line_kernels(const Problem& problem);

}  // namespace infer
