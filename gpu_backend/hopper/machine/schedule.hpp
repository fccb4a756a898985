#pragma once

#include <span>
#include <vector>

#include "gpu_backend/hopper/tile_layer.hpp"

namespace infer {

/// A tile waits for whole layers that are this far back or further, and for single tiles of the nearer ones. So a
/// value's memory is free for the layer that comes this many after its last reader.
inline constexpr int kLayersInFlight = 3;

struct ScheduledLayer {
  ValueId result;
  std::span<const Tile> tiles;
};

/// The list of the layers' tiles, with their flags and waits filled in. Each comes after all that it waits for, and
/// waits for every tile whose footprint in a value overlaps its own. About `groups` tiles run at a time.
std::vector<TileRecord> schedule(std::span<const ScheduledLayer> layers, int64_t groups);

}  // namespace infer
