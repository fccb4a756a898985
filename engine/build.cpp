#include "engine/build.hpp"

#include <algorithm>

namespace infer {

void build_ahead(const Engine& engine, const Declarations& inputs) {
  NamedTensors tensors;
  for (const PortDeclaration& input : required_inputs(inputs)) {
    if (!input.shape) throw UsageError("input {} has no rank to build for", describe(input));
    Shape shape;
    for (const Dimension& dimension : *input.shape) shape.push_back(dimension.extent.value_or(1));
    const std::vector<std::byte> zeros(element_count(shape) * size_of(input.type));
    tensors.push_back({input.name, Tensor::from_bytes(input.type, shape, zeros)});
  }
  engine.run(tensors);
}

}  // namespace infer
