#pragma once

#include <memory>

#include "gpu_backend/runtime/steps.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {

/// All that is compiled for a graph. It is plain data, made without an open device.
struct Plan {
  std::shared_ptr<const Symbols> symbols;  ///< Of its open extents, if it has any.
  Graph graph;
  DeviceInfo device;  ///< As the selector saw it.
  KernelOptions options;
  Steps steps;
  Extents bytes;  ///< That each value takes, which is 0 unless it is stored.
};

}  // namespace infer
