// Finds the branches that a model chooses by an input's shape, without importing the rest of it.

#include <algorithm>
#include <ranges>
#include <set>

#include "importer/scope.hpp"

namespace infer {
namespace {

/// The part of a graph that computes a tensor, if that reads the shape of this input and nothing else that a run gives.
std::optional<GraphDefinition> part_from_shape(const GraphDefinition& graph, const std::string& tensor,
                                               const std::string& input) {
  GraphDefinition part;
  std::set<std::string> needed{tensor};
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  bool reads_shape = false;
  for (const NodeDefinition& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    part.nodes.push_back(node);
    if (node.type == "Shape" && node.inputs == std::vector{input}) {
      reads_shape = true;
    } else {
      std::ranges::copy(node.needs(), std::inserter(needed, needed.end()));
    }
  }
  const auto is_read = [&](const PortDeclaration& port) { return !port.has_default && is_needed(port.name); };
  if (!reads_shape || std::ranges::any_of(graph.inputs, is_read)) return std::nullopt;
  std::ranges::reverse(part.nodes);
  std::ranges::copy_if(graph.initializers, std::inserter(part.initializers, part.initializers.end()),
                       [&](const auto& entry) { return is_needed(entry.first); });
  return part;
}

}  // namespace

std::vector<bool> Model::branches_for(const PortDeclaration& input, const Shape& shape) const {
  std::vector<bool> conditions;
  for (const NodeDefinition& node : definition_->graph.nodes) {
    if (node.type != "If" || node.inputs.empty()) continue;
    const std::optional<GraphDefinition> part = part_from_shape(definition_->graph, node.inputs[0], input.name);
    if (!part) continue;
    const ImportRequest request;
    Import import{.model = *definition_, .request = request};
    Scope scope(import);
    scope.define(input.name, scope.builder().input(input.name, input.type, Extents(shape.begin(), shape.end())));
    scope.run(*part);
    for (const Value& condition : tensors_in(*scope.find(node.inputs[0])))
      conditions.push_back(scope.read(condition).integers() != std::vector<int64_t>{0});
  }
  return conditions;
}

}  // namespace infer
