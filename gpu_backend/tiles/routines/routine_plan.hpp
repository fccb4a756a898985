#pragma once

#include <optional>
#include <vector>

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/tiles/machine/tile_layer.hpp"

namespace infer {

/// A routine's items, to be shared out among tiles.
struct RoutineItems {
  Extent count;
  int64_t round;    ///< The items that a tile's workers take at a time.
  int64_t at_once;  ///< Of one worker. They are the first variables of the accesses.
  std::vector<Access> accesses;
};

struct RoutinePlan {
  RoutineItems items;
  std::optional<RoutineItems> few;  ///< Those of the layer's alternative, which runs where they take one round.
  int64_t groups;
  Extent rounds_beside = 0;  ///< Those of all the tiles of a neighbouring layer, with which it shares a wave.
};

/// For two layers of maps that do not depend on each other. The second would otherwise wait for the first's groups.
void share_wave(TileLayer& first, TileLayer& second);

}  // namespace infer
