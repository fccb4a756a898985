// A dense block joins its first two tensors, then its first three, and so on. Written as the join before and one more
// tensor, each join can lie inside the next, and then none of them is copied.

#include <algorithm>
#include <map>

#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {

Graph share_joins(const Graph& graph) {
  // Longer lists are the steps of a loop.
  constexpr size_t kMostParts = 128;
  std::map<ValueId, std::vector<ValueId>> parts_of;  // Through the joins inside it.
  std::map<std::pair<int, std::vector<ValueId>>, Value> joins;
  return rewrite(graph, [&](Value copy, ValueId) {
    if (!copy.node().is<Concat>()) return copy;
    Node node = copy.node();
    std::vector<ValueId> parts;
    for (const ValueId input : node.inputs) {
      const bool is_inner = parts_of.contains(input) && copy.builder().graph()[input].operation == node.operation;
      std::ranges::copy(is_inner ? parts_of[input] : std::vector{input}, std::back_inserter(parts));
    }
    if (parts.empty() || parts.size() > kMostParts) return copy;
    const int axis = node.as<Concat>()->axis;
    if (const auto before = joins.find({axis, {parts.begin(), parts.end() - 1}}); before != joins.end()) {
      node.inputs = {before->second.id(), parts.back()};
      copy = copy.builder().append(std::move(node));
    }
    parts_of[copy.id()] = parts;
    joins.emplace(std::pair(axis, parts), copy);
    return copy;
  });
}

}  // namespace infer
