#include "engine/outline.hpp"

#include <fmt/format.h>

#include <set>
#include <string>

namespace infer {

Outline::Outline(const Graph& graph) {
  std::set<std::string> names;
  for (const Origin& origin : graph.origins) names.insert(origin.name);
  std::string extents;
  for (const Node& node : graph.nodes) extents += to_string(node.shape) + " ";
  origins = std::hash<std::string>()(fmt::format("{}", fmt::join(names, "\n")));
  shapes = std::hash<std::string>()(extents);
}

}  // namespace infer
