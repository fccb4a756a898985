#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ports.hpp"

// What the command line adds to the shapes that a model declares. Failures are UsageErrors.

namespace infer {

struct ShapeOptions {
  std::vector<std::string> shapes;      ///< NAME=1x3x224x224
  std::vector<std::string> dimensions;  ///< NAME=N
  std::optional<int64_t> batch;
};

/// The inputs, with the open dimensions that the options name fixed.
Declarations with_shapes(Declarations inputs, const ShapeOptions& options);

/// Fixes every open dimension that has this name, and returns whether there was one.
bool fix_dimension(Declarations& inputs, const std::string& name, int64_t extent);

/// The declaration that only such a tensor fits.
PortDeclaration declaration_of(std::string name, DataType type, const Shape& shape);

/// The shape, with 1 for each open dimension. The rank must be known.
Shape smallest_shape(const PortDeclaration& port);

/// The shape that an array takes as this input: its own, or that with a batch axis in front. Nothing, if neither fits.
std::optional<Shape> fitted_shape(const PortDeclaration& port, Shape shape);

}  // namespace infer
