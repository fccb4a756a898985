#include "engine/ports.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

void check_map(const PortDeclaration& input, DataType key_type, std::span<const NamedTensor> parts) {
  if (parts.size() == 2 && parts[0].tensor.type() == key_type && parts[1].tensor.type() == input.type &&
      parts[0].tensor.shape().size() == 1 && parts[0].tensor.shape() == parts[1].tensor.shape()) {
    return;
  }
  throw UsageError("input \"{}\" is a map, which needs a vector of {} keys and then as many {} values", input.name,
                   name_of(key_type), name_of(input.type));
}

}  // namespace

bool fits(const PortDeclaration& port, const Shape& shape) {
  return !port.shape || std::ranges::equal(*port.shape, shape, [](const Dimension& dimension, int64_t extent) {
    return dimension.extent.value_or(extent) == extent;
  });
}

Declarations required_inputs(Declarations inputs) {
  std::erase_if(inputs, std::not_fn(is_required));
  return inputs;
}

const PortDeclaration& find_input(const Declarations& inputs, std::string_view name) {
  const auto port = std::ranges::find(inputs, name, &PortDeclaration::name);
  if (port != inputs.end()) return *port;
  throw UsageError("the model has no input \"{}\"; it takes {}", name, quoted_list(names_of(required_inputs(inputs))));
}

std::vector<size_t> open_axes(const PortDeclaration& port) {
  std::vector<size_t> axes;
  for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
    if (!(*port.shape)[axis].extent) axes.push_back(axis);
  }
  return axes;
}

std::optional<std::string> find_disagreement(const Declarations& inputs, const NamedTensors& tensors) {
  std::map<std::string, std::pair<int64_t, std::string>> first_uses;
  for (const auto& [name, tensor] : tensors) {
    const PortDeclaration& input = find_input(inputs, name);
    if (input.is_sequence) continue;
    for (const size_t axis : open_axes(input)) {
      const std::string& dimension = (*input.shape)[axis].name;
      const int64_t extent = tensor.shape()[axis];
      const auto& [known, user] = first_uses.try_emplace(dimension, extent, name).first->second;
      if (dimension.empty() || extent == known) continue;
      return fmt::format("the dimension \"{}\" is {} in input \"{}\", but {} in \"{}\"", dimension, known, user, extent,
                         name);
    }
  }
  return std::nullopt;
}

std::string shape_text(const PortDeclaration& port) {
  if (!port.shape) return "any shape";
  if (port.shape->empty()) return to_string(Shape{});
  const char* separator = open_axes(port).empty() ? "x" : " x ";
  std::string text;
  for (const auto& [extent, name] : *port.shape) {
    if (!text.empty()) text += separator;
    text += extent ? std::to_string(*extent) : (name.empty() ? "?" : name);
  }
  return text;
}

std::string describe(const PortDeclaration& port) {
  return fmt::format("\"{}\" ({}, {})", port.name, name_of(port.type), shape_text(port));
}

void check_input(const PortDeclaration& input, DataType type, const Shape& shape) {
  // Exporters declare scalars that programs give as vectors, which ONNX Runtime allows.
  const bool is_scalar = input.shape && input.shape->empty() && element_count(shape) == 1;
  if (type == input.type && (fits(input, shape) || is_scalar)) return;
  throw UsageError("input {} cannot take a tensor of {}, {}", describe(input), name_of(type), to_string(shape));
}

NamedTensors checked_inputs(const Declarations& inputs, const NamedTensors& tensors,
                            const std::vector<std::string>& excused) {
  for (const NamedTensor& given : tensors) find_input(inputs, given.name);
  NamedTensors ordered;
  ordered.reserve(tensors.size());
  for (const PortDeclaration& input : inputs) {
    const size_t start = ordered.size();
    std::ranges::copy_if(tensors, std::back_inserter(ordered), [&](const auto& one) { return one.name == input.name; });
    const std::span<const NamedTensor> own = std::span(ordered).subspan(start);
    if (own.empty() && (!is_required(input) || std::ranges::count(excused, input.name) != 0)) continue;
    if (input.key_type) {
      check_map(input, *input.key_type, own);
      continue;
    }
    if (own.size() != 1 && !input.is_sequence) {
      throw UsageError("input {} is {}", describe(input), own.empty() ? "missing" : "given more than once");
    }
    for (const auto& [name, tensor] : own) check_input(input, tensor.type(), tensor.shape());
  }
  return ordered;
}

Declarations chosen_outputs(const Model& model, const std::vector<std::string>& names) {
  const Declarations declared = model.outputs();
  Declarations chosen;
  for (const std::string& name : names) {
    const auto port = std::ranges::find(declared, name, &PortDeclaration::name);
    chosen.push_back(port == declared.end() ? PortDeclaration{.name = name, .type = DataType::F32} : *port);
  }
  return chosen.empty() ? declared : chosen;
}

}  // namespace infer
