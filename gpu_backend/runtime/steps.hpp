#pragma once

#include <string>
#include <vector>

#include "gpu_backend/configuration.hpp"

namespace infer {

/// A region with its generated kernel.
struct Step {
  Region region;
  std::string configuration;
  Precision arithmetic;
  Kernel kernel;
  size_t program = 0;  ///< For a layer of tiles, the number of the program that runs it.
};

/// A graph's work, in the order in which it runs. A region without elements has no step.
struct Steps {
  std::vector<Step> at_load;
  std::vector<Step> each_inference;
};

/// Generates every kernel, which needs no open device.
Steps generate_steps(const Graph& graph, const Selector& selector);

}  // namespace infer
