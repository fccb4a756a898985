#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/data/tensor.hpp"

namespace infer {

struct NamedTensor {
  std::string name;
  Tensor tensor;

  bool operator==(const NamedTensor&) const = default;
};

/// The inputs or the outputs of one run. The tensors of a sequence share its name.
using NamedTensors = std::vector<NamedTensor>;

inline Tensor zeros(DataType type, const Shape& shape) {
  return Tensor::from_bytes(type, shape, std::vector<std::byte>(element_count(shape) * size_of(type)));
}

inline std::vector<Tensor> tensors_named(const NamedTensors& tensors, std::string_view name) {
  std::vector<Tensor> found;
  for (const NamedTensor& named : tensors) {
    if (named.name == name) found.push_back(named.tensor);
  }
  return found;
}

}  // namespace infer
