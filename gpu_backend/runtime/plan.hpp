#pragma once

#include <memory>
#include <vector>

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

/// `graph` has been through the passes, with `selector` as their target.
Plan make_plan(Graph graph, const Selector& selector, std::shared_ptr<const Symbols> symbols = nullptr);

}  // namespace infer
