#include "engine/build.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace infer {
namespace {

// One size from each class. The longer ones are multiples of 32, as networks that halve their images ask for.
constexpr std::array<int64_t, 3> kBatches{1, 2, 17};
constexpr std::array<int64_t, 4> kLengths{1, 16, 64, 160};
// Such a network takes other plans for the multiples of 16, of 8 and of less.
constexpr std::array<int64_t, 8> kOtherSides{176, 168, 164, 48, 40, 36, 8, 12};

/// The axes of an input but its batch, which is the first of several.
std::span<const Dimension> lengths_of(const PortDeclaration& input) {
  if (!input.shape) throw UsageError("input {} has no rank to build for", describe(input));
  return std::span(*input.shape).subspan(input.shape->size() > 1 ? 1 : 0);
}

bool is_image(const PortDeclaration& input) {
  const std::span<const Dimension> axes = lengths_of(input);
  return axes.size() > 2 && std::ranges::count_if(axes, [](const Dimension& axis) { return !axis.extent; }) > 1;
}

/// The first open length is `length`, as are its namesakes and an image's sides. Any other is `second`.
std::vector<Shape> shapes_for(const Declarations& inputs, int64_t batch, int64_t length, int64_t second) {
  std::vector<Shape> shapes;
  std::optional<std::string> first_name;
  for (const PortDeclaration& input : inputs) {
    Shape& shape = shapes.emplace_back();
    const std::span<const Dimension> axes = lengths_of(input);
    if (axes.size() < input.shape->size()) shape.push_back(input.shape->front().extent.value_or(batch));
    for (const auto& [extent, name] : axes) {
      if (!extent && !first_name) first_name = name;
      shape.push_back(extent.value_or(name == first_name || is_image(input) ? length : second));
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
  const auto add = [&](int64_t length, int64_t second) {
    for (const int64_t batch : kBatches) {
      std::vector<Shape> shapes = shapes_for(required, batch, length, second);
      if (std::ranges::count(all, shapes) == 0) all.push_back(std::move(shapes));
    }
  };
  // Many models refuse the later ones, or run them on the plans of these.
  for (const int64_t length : kLengths) add(length, length);
  for (const int64_t length : kLengths) {
    for (const int64_t second : kLengths) add(length, second);
  }
  if (std::ranges::any_of(required, is_image)) {
    for (const int64_t side : kOtherSides) add(side, side);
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
