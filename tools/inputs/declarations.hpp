#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/named_tensor.hpp"
#include "importer/model.hpp"

// The shapes that a model declares, and what the command line adds to them. Failures are UsageErrors.

namespace infer {

using Declarations = std::vector<PortDeclaration>;

struct ShapeOptions {
  std::vector<std::string> shapes;      ///< NAME=1x3x224x224
  std::vector<std::string> dimensions;  ///< NAME=N
  std::optional<int64_t> batch;
};

/// The inputs, with the open dimensions that the options name fixed.
Declarations with_shapes(Declarations inputs, const ShapeOptions& options);

/// Fixes every open dimension that has this name, and returns whether there was one.
bool fix_dimension(Declarations& inputs, const std::string& name, int64_t extent);

/// Whether a run has to give this input.
inline bool is_required(const PortDeclaration& input) { return !input.has_default && !input.is_optional; }
Declarations required_inputs(Declarations inputs);
const PortDeclaration& find_input(const Declarations& inputs, std::string_view name);

/// The declaration that only such a tensor fits.
PortDeclaration declaration_of(std::string name, DataType type, const Shape& shape);

/// The shape, with 1 for each open dimension. The rank must be known.
Shape smallest_shape(const PortDeclaration& port);
/// The axes whose extent is open.
std::vector<size_t> open_axes(const PortDeclaration& port);

/// The shape that an array takes as this input: its own, or that with a batch axis in front. Nothing, if neither fits.
std::optional<Shape> fitted_shape(const PortDeclaration& port, Shape shape);

/// Says where the tensors give a named dimension two extents, if they do. That alone is no error, since exporters
/// reuse names, but it explains one.
std::optional<std::string> find_disagreement(const Declarations& inputs, const NamedTensors& tensors);

/// "batch x 3 x 224 x 224" where a dimension is open, else "1x3x224x224".
std::string shape_text(const PortDeclaration& port);
/// "\"data\" (f32, 1x3x224x224)".
std::string describe(const PortDeclaration& port);

}  // namespace infer
