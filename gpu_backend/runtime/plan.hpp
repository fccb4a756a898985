#pragma once

#include <vector>

#include "gpu_backend/runtime/memory_layout.hpp"
#include "gpu_backend/runtime/steps.hpp"

namespace infer {

/// All that is compiled for a graph. It is plain data, made without an open device.
struct Plan {
  Graph graph;
  KernelOptions options;
  Steps steps;
  MemoryLayout memory;
};

/// `graph` has been through the passes, with `selector` as their target.
Plan make_plan(Graph graph, const Selector& selector);

}  // namespace infer
