#pragma once

#include <functional>
#include <string>
#include <string_view>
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
Graph tile_network(std::string_view name, RandomGraph& random, int64_t scale);

/// A card to compile for, which need not be there.
inline DeviceInfo nvidia(int capability) {
  return {.kind = DeviceInfo::Kind::Gpu,
          .compute_units = 132,
          .memory_bytes = int64_t{1} << 34,
          .largest_allocation = int64_t{1} << 32,
          .local_memory_bytes = 49152,
          .largest_work_group = 1024,
          .cuda_capability = capability};
}

/// A chain of small linear layers, with so many kinds of epilogue one after another. Each depends on the one before.
Graph varied_layers(RandomGraph& random, int kinds, int layers);

}  // namespace infer
