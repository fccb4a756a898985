#include "tools/inputs/declarations.hpp"

#include <algorithm>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// Splits at the last '=', since names can hold one. The name is empty where there is none.
std::pair<std::string, std::string> split_assignment(const std::string& text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string::npos) return {"", text};
  return {text.substr(0, sign), text.substr(sign + 1)};
}

void fix_axis(Declarations& inputs, Dimension& dimension, int64_t extent) {
  fix_dimension(inputs, dimension.name, extent);
  dimension.extent = extent;
}

void apply_shape(Declarations& inputs, const std::string& text) {
  auto [name, extents] = split_assignment(text);
  if (name.empty() && !inputs.empty()) name = inputs.front().name;
  const std::optional<Shape> shape = parse_extents(extents);
  if (!shape) throw UsageError("--shape {} is not of the form NAME=1x3x224x224", text);

  PortDeclaration& port = inputs[&find_input(inputs, name) - inputs.data()];
  if (!fits(port, *shape)) throw UsageError("--shape {} does not fit input {}", text, describe(port));
  if (!port.shape) port.shape.emplace(shape->size());
  for (size_t axis = 0; axis < shape->size(); ++axis) (*port.shape)[axis].extent = (*shape)[axis];
}

void apply_dimension(Declarations& inputs, const std::string& text) {
  const auto [name, number] = split_assignment(text);
  const int64_t extent = parse_integer(number).value_or(-1);
  if (name.empty() || extent < 0) throw UsageError("--dim {} is not of the form NAME=N", text);
  if (fix_dimension(inputs, name, extent)) return;

  std::string known;
  for (const PortDeclaration& port : required_inputs(inputs)) known += "\n  " + describe(port);
  throw UsageError("--dim {}: no input has an open dimension \"{}\". The inputs are:{}", text, name, known);
}

void apply_batch(Declarations& inputs, int64_t batch) {
  bool is_taken = false;
  for (PortDeclaration& port : inputs) {
    if (port.has_default || !port.shape || port.shape->empty()) continue;
    Dimension& first = port.shape->front();
    if (!first.extent) fix_axis(inputs, first, batch);
    is_taken = is_taken || first.extent == batch;
  }
  if (!is_taken && batch != 1 && !inputs.empty()) {
    throw UsageError("--batch {} does not fit input {}; export the model with an open first dimension", batch,
                     describe(inputs.front()));
  }
}

}  // namespace

Declarations with_shapes(Declarations inputs, const ShapeOptions& options) {
  for (const std::string& text : options.dimensions) apply_dimension(inputs, text);
  for (const std::string& text : options.shapes) apply_shape(inputs, text);
  // Exporters reuse a name for extents that differ, so names spread only once every --shape has had its say.
  for (const PortDeclaration& port : inputs) {
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>{})) {
      if (dimension.extent) fix_dimension(inputs, dimension.name, *dimension.extent);
    }
  }
  if (options.batch) apply_batch(inputs, *options.batch);
  return inputs;
}

bool fix_dimension(Declarations& inputs, const std::string& name, int64_t extent) {
  bool is_found = false;
  for (PortDeclaration& port : inputs) {
    if (name.empty() || !port.shape) continue;
    for (Dimension& dimension : *port.shape) {
      if (dimension.extent || dimension.name != name) continue;
      dimension.extent = extent;
      is_found = true;
    }
  }
  return is_found;
}

PortDeclaration declaration_of(std::string name, DataType type, const Shape& shape) {
  std::vector<Dimension> dimensions;
  for (const int64_t extent : shape) dimensions.push_back({.extent = extent});
  return {.name = std::move(name), .type = type, .shape = std::move(dimensions)};
}

Shape smallest_shape(const PortDeclaration& port) {
  if (!port.shape) {
    throw UsageError("the model does not give the shape of input \"{0}\"; add --shape {0}=1x3x224x224, say", port.name);
  }
  Shape shape;
  for (const Dimension& dimension : *port.shape) shape.push_back(dimension.extent.value_or(1));
  return shape;
}

std::optional<Shape> fitted_shape(const PortDeclaration& port, Shape shape) {
  if (fits(port, shape)) return shape;
  if (shape == Shape{1} && fits(port, {})) return Shape{};
  shape.insert(shape.begin(), 1);
  if (fits(port, shape)) return shape;
  return std::nullopt;
}

}  // namespace infer
