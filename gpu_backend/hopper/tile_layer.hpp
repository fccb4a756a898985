#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/snippet.hpp"
#include "gpu_backend/hopper/machine/tile_records.hpp"

namespace infer {

/// For each value, the least and greatest offset that a tile touches.
using Footprint = std::map<ValueId, Range>;

/// Widens a footprint by the accesses to values that are not constant, while their variables stay within `variables`.
void add_accesses(Footprint& footprint, const Graph& graph, std::span<const Access> accesses,
                  std::span<const Range> variables);

struct Tile {
  /// All but what only the whole launch can know: the variant, the waits, and the weights' own address.
  TileRecord record;
  Footprint footprint;
};

/// A place in a stored value. The tile machine turns it into an address.
struct Anchor {
  ValueId value;
  int64_t byte = 0;
};

/// A region as tiles, which can share a launch with those of its neighbours.
struct TileLayer {
  struct Map {
    Anchor anchor;
    MapRequest request;
  };

  /// Defines `OWN(work)`, the workers' part of a tile.
  Snippet snippet;
  std::vector<Tile> tiles;
  std::array<std::optional<Map>, 4> maps;  ///< As in LayerRecord.
  std::vector<Anchor> vectors;
  std::vector<float> numbers;
  std::optional<ValueId> weights;
};

/// Makes a snippet's DECLARE_POINTERS read the layer's record.
void take_pointers_from_layer(Snippet& snippet, const Graph& graph, const Region& region);

}  // namespace infer
