#pragma once

#include <span>
#include <vector>

#include "gpu_backend/tiles/machine/tile_layer.hpp"

namespace infer {

/// A tile waits for whole layers that are this far back or further, and for single tiles of the nearer ones. So a
/// value's memory is free for the layer that comes this many after its last reader.
inline constexpr int kLayersInFlight = 3;

struct ScheduledLayer {
  ValueId result;
  const TileSet* set;
  bool is_output = false;  ///< So no other value has had its memory.
};

/// The list of the layers' tiles, with their flags and waits filled in. Each comes after all that it waits for, and
/// waits for every tile that writes where it reads. About `groups` tiles run at a time. `hosts` gives for each value
/// the one whose memory it lies in. A layer's rehearsal comes first, and waits for nothing.
std::vector<records::Tile> schedule(std::span<const ScheduledLayer> layers, std::span<const ValueId> hosts,
                                    int64_t groups);

}  // namespace infer
