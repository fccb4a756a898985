#pragma once

#include <string>
#include <vector>

#include "graph/data/tensor.hpp"

namespace infer {

struct NamedTensor {
  std::string name;
  Tensor tensor;

  bool operator==(const NamedTensor&) const = default;
};

/// The inputs or the outputs of one run.
using NamedTensors = std::vector<NamedTensor>;

}  // namespace infer
