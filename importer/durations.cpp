// This looks at the file's nodes, and not at an imported graph, since the layers and the sum may lie in different
// stages.

#include <algorithm>
#include <ranges>

#include "importer/format/definitions.hpp"

namespace infer {
namespace {

bool is_among(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, type) != 0;
}

}  // namespace

std::set<std::string> Model::nodes_before_durations() const {
  std::set<std::string> summed;
  std::set<std::string> needed;
  std::set<std::string> nodes;
  for (const NodeDefinition& node : std::views::reverse(definition_->graph.nodes)) {
    const auto gives = [&](const std::set<std::string>& tensors) {
      return std::ranges::any_of(node.outputs,
                                 [&](const std::string& name) { return !name.empty() && tensors.contains(name); });
    };
    if (node.inputs.empty() || is_among(node.type, {"Shape", "Size"})) continue;
    const bool passes_on = is_among(node.type, {"Cast", "Clip", "Max", "Reshape", "Squeeze", "Unsqueeze"});
    if (is_among(node.type, {"ReduceSum", "CumSum"}) || (passes_on && gives(summed))) summed.insert(node.inputs[0]);
    if (!gives(needed) && !(is_among(node.type, {"Ceil", "Round"}) && gives(summed))) continue;
    nodes.insert(node.name);
    for (const std::string& name : node.needs()) needed.insert(name);
  }
  return nodes;
}

}  // namespace infer
