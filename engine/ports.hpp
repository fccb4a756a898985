#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/named_tensor.hpp"
#include "importer/model.hpp"

// Tensors against what a model declares. Failures are UsageErrors that say what was expected.

namespace infer {

using Declarations = std::vector<PortDeclaration>;

/// Whether a run has to give this input.
inline bool is_required(const PortDeclaration& input) { return !input.has_default && !input.is_optional; }
Declarations required_inputs(Declarations inputs);
const PortDeclaration& find_input(const Declarations& inputs, std::string_view name);

/// The axes whose extent is open.
std::vector<size_t> open_axes(const PortDeclaration& port);
/// Whether it leaves its rank or any extent open.
inline bool has_open_shape(const PortDeclaration& port) { return !port.shape || !open_axes(port).empty(); }
bool fits(const PortDeclaration& port, const Shape& shape);

/// Says where the tensors give a named dimension two extents, if they do. That alone is no error, since exporters
/// reuse names, but it explains one.
std::optional<std::string> find_disagreement(const Declarations& inputs, const NamedTensors& tensors);

/// "batch x 3 x 224 x 224" where a dimension is open, else "1x3x224x224".
std::string shape_text(const PortDeclaration& port);
/// "\"data\" (f32, 1x3x224x224)".
std::string describe(const PortDeclaration& port);

void check_input(const PortDeclaration& input, DataType type, const Shape& shape);

/// The tensors in the order of `inputs`, once they are known to suit them. Those named in `excused` may be missing.
NamedTensors checked_inputs(const Declarations& inputs, const NamedTensors& tensors,
                            const std::vector<std::string>& excused = {});

/// The declarations of these tensors, or with no names, of the model's outputs. An inner tensor is f32 of any shape.
Declarations chosen_outputs(const Model& model, const std::vector<std::string>& names);

}  // namespace infer
