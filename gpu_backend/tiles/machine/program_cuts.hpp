#pragma once

#include <span>
#include <vector>

#include "gpu_backend/tiles/machine/tile_layer.hpp"

namespace infer {

/// Several programs are built sooner than one with all their functions: the driver's time grows faster than a program
/// does, and it assembles one while it compiles the next. So layers with many functions are cut into several
/// programs, where few functions are needed on both sides. This returns the number of each layer's program. `bytes` is
/// what a multiprocessor reads and writes in an inference.
std::vector<size_t> cut_into_programs(std::span<const TileLayer* const> layers, int64_t bytes);

}  // namespace infer
