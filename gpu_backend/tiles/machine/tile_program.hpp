#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gpu_backend/tiles/machine/architecture.hpp"

namespace infer {

/// A program that runs some of a graph's tile layers, and most often all.
struct TileProgram {
  struct Numbers {
    int variant;
    int kind;
    std::vector<int> alternatives;
  };

  std::string source;
  std::map<const TileLayer*, Numbers> layers;  ///< Stand-ins too.
  int buffers;                                 ///< How many its kernel takes.
};

/// What the driver has compiled of such a program, as it is to run. Throws a DeviceError if an edit finds no place.
std::string edited_ptx(const Architecture& architecture, std::string ptx);

/// For layers that reach at most so many buffers.
TileProgram tile_program(const Architecture& architecture, int capability, std::span<const TileLayer* const> layers,
                         int buffers);

}  // namespace infer
