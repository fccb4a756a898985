#pragma once

#include "gpu_backend/configuration.hpp"

namespace infer {

/// Whether sorting a Scatter's updates takes less time than it saves.
bool has_many_updates(const Graph& graph, ValueId scatter, const DeviceInfo& device);

/// The only family for a region whose root is a Scatter, a Cumulative or a Sort, and for no other.
std::vector<Configuration> line_kernels(const Problem& problem);

}  // namespace infer
