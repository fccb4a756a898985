#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// For each value, whether it leads to the frames from which a synthesiser makes a waveform. Each frame becomes
/// hundreds of samples, where the rounding of a half is a large change of phase. Those frames are a small part of the
/// work.
std::vector<bool> leads_to_frames(const Graph& graph);

}  // namespace infer
