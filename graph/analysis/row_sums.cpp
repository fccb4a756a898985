#include "graph/analysis/row_sums.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "graph/analysis/moments.hpp"

namespace infer {

std::vector<ValueId> row_sums_in(const Graph& graph, ValueId value, const Region& region) {
  std::set<ValueId> reached{value};
  std::vector<ValueId> sums;
  for (const ValueId member : std::views::reverse(region.members)) {
    const Node& node = graph[member];
    if (!reached.contains(member)) continue;
    const bool is_sum = sums_along_rows(node) && graph[node.inputs[0]].shape == graph[value].shape;
    if (is_sum) sums.push_back(member);
    if (is_sum || node.is<Map>()) reached.insert(node.inputs.begin(), node.inputs.end());
  }
  std::ranges::reverse(sums);
  return sums;
}

}  // namespace infer
