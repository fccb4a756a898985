#include "engine/build.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

namespace infer {
namespace {

// One size from each class. The longer ones are multiples of 32, as networks that halve their images ask for.
constexpr std::array<int64_t, 3> kBatches{1, 2, 17};
constexpr std::array<int64_t, 4> kLengths{1, 16, 64, 160};

/// An open first axis is the batch, and every other open axis has the length.
std::vector<Shape> shapes_for(const Declarations& inputs, int64_t batch, int64_t length) {
  std::vector<Shape> shapes;
  for (const PortDeclaration& input : inputs) {
    if (!input.shape) throw UsageError("input {} has no rank to build for", describe(input));
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : *input.shape) {
      shape.push_back(dimension.extent.value_or(shape.empty() && input.shape->size() > 1 ? batch : length));
    }
  }
  return shapes;
}

/// The sample's tensors where they have these shapes, and else zeros of their types.
NamedTensors tensors_of_shapes(const Declarations& inputs, const std::vector<Shape>& shapes,
                               const NamedTensors& sample) {
  NamedTensors tensors;
  for (const PortDeclaration& input : inputs) {
    const Shape& shape = shapes[tensors.size()];
    const std::vector<Tensor> given = tensors_named(sample, input.name);
    const bool is_given = !given.empty() && given[0].shape() == shape;
    tensors.push_back({input.name, is_given ? given[0] : zeros(given.empty() ? input.type : given[0].type(), shape)});
  }
  return tensors;
}

}  // namespace

std::vector<std::vector<Shape>> shapes_to_build(const Declarations& inputs) {
  const Declarations required = required_inputs(inputs);
  std::vector<std::vector<Shape>> all;
  for (const int64_t batch : kBatches) {
    for (const int64_t length : kLengths) {
      std::vector<Shape> shapes = shapes_for(required, batch, length);
      if (std::ranges::count(all, shapes) == 0) all.push_back(std::move(shapes));
    }
  }
  return all;
}

void build_for(const Engine& engine, const Declarations& inputs, const std::vector<Shape>& shapes,
               const NamedTensors& sample) {
  engine.run(tensors_of_shapes(required_inputs(inputs), shapes, sample));
}

void build_ahead(const Engine& engine, const Declarations& inputs, const NamedTensors& sample) {
  std::exception_ptr failure;
  bool has_built = !sample.empty();
  if (has_built) engine.run(sample);
  for (const std::vector<Shape>& shapes : shapes_to_build(inputs)) {
    try {
      build_for(engine, inputs, shapes, sample);
      has_built = true;
    } catch (const ModelError&) {
      // Few models take every size: an image may be too small for its windows.
      failure = std::current_exception();
    }
  }
  if (!has_built) std::rethrow_exception(failure);
}

}  // namespace infer
