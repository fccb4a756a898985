#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness.hpp"

namespace infer {

/// A small graph that needs one of the tile machine's abilities, or one of the passes that feed it.
struct TileNetwork {
  std::string name;
  /// `scale` multiplies its pixels or its tokens.
  std::function<Graph(RandomGraph&, int64_t scale)> make;
  /// On Hopper in f16, all its layers are tiles, and this many sum nothing: those that narrow its inputs, say.
  int64_t maps;
  bool is_demanding = false;  ///< Of registers, at a large scale.
};

inline void PrintTo(const TileNetwork& network, std::ostream* out) { *out << network.name; }

const std::vector<TileNetwork>& tile_networks();

}  // namespace infer
