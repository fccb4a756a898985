#include "gpu_backend/hopper/tile_layer.hpp"

#include <algorithm>

namespace infer {

void add_accesses(Footprint& footprint, const Graph& graph, std::span<const Access> accesses,
                  std::span<const Range> variables) {
  for (const auto& [value, offset, width] : accesses) {
    if (graph[value].is_constant) continue;
    Range range = offset.range(variables);
    range.high += width - 1;
    Range& hull = footprint.try_emplace(value, range).first->second;
    hull = {std::min(hull.low, range.low), std::max(hull.high, range.high)};
  }
}

void take_pointers_from_layer(Snippet& snippet, const Graph& graph, const Region& region) {
  std::string declarations;
  for (int which = 0; const auto& [type, name] : pointers_of(graph, region)) {
    declarations += fmt::format("{0} const {1} = ({0})layer->pointers[{2}]; ", type, name, which++);
  }
  snippet.definitions["DECLARE_POINTERS"] = declarations;
}

}  // namespace infer
