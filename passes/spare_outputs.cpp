// A decoder's keys and values are outputs, and so are floats in row order, while its attention wants halves. That would
// have to wait for the output and then for a copy of it. Instead it gets a value of its own, and the output is computed
// again afterwards, by the multiprocessors that the attention leaves idle.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Whether it is stored as floats, by a kernel that could as well write halves.
bool could_be_halves(const Node& node) {
  return node.storage.type == DataType::F32 && node.precision == Precision::F16 &&
         (node.is<Map>() || node.is<View>() || node.is<Concat>());
}

/// The stored value that `value` is, or is a view of.
ValueId behind_views(const Graph& graph, ValueId value) {
  while (!graph[value].is_stored && graph[value].is<View>()) value = graph[value].inputs[0];
  return value;
}

class OutputSparer {
 public:
  OutputSparer(Graph& graph, const Target& target)
      : graph_(graph), uses_(graph), regions_(regions_of(graph)), readers_(readers_among(regions_)) {
    for (const Region& region : regions_) {
      if (region.products.size() == 2 && !target.recomputes_operands(graph, region.root))
        attentions_.insert(region.root);
    }
  }

  /// For each output that is put off, the attention that it follows.
  std::map<ValueId, ValueId> run() {
    std::map<ValueId, ValueId> leaders;
    for (const Region& region : regions_) {
      const ValueId output = region.root;
      if (!uses_.is_output(output) || graph_[output].is_constant || !region.is_pointwise()) continue;
      if (const std::set<ValueId>& readers = readers_[output]; readers.empty()) {
        if (const std::optional<ValueId> attention = attention_beside(region)) leaders[output] = *attention;
      } else if (could_be_halves(graph_[output]) &&
                 std::ranges::all_of(readers, [&](ValueId reader) { return is_factor_of(output, reader); })) {
        leaders[split(output)] = *readers.begin();
      }
    }
    return leaders;
  }

 private:
  /// A later one that reads something that the region does.
  std::optional<ValueId> attention_beside(const Region& region) {
    for (const ValueId input : region.inputs) {
      if (graph_[input].is_constant) continue;
      for (const ValueId reader : readers_[input]) {
        if (reader > region.root && attentions_.contains(reader)) return reader;
      }
    }
    return std::nullopt;
  }

  /// Whether the region is an attention that reads the value only as its queries, keys or values.
  bool is_factor_of(ValueId value, ValueId root) const {
    if (!attentions_.contains(root)) return false;
    return std::ranges::all_of(region_of(graph_, root).members, [&](ValueId member) {
      const Node& node = graph_[member];
      const auto shows_it = [&](ValueId input) { return behind_views(graph_, input) == value; };
      return node.is<View>() || node.is_product() || std::ranges::none_of(node.inputs, shows_it);
    });
  }

  /// Leaves the readers halves, and returns the output's new value.
  ValueId split(ValueId output) {
    const ValueId copy = graph_.size();
    graph_.nodes.push_back(graph_[output]);
    for (Port& port : graph_.outputs) port.value = port.value == output ? copy : port.value;
    Node& node = graph_[output];
    node.storage.type = DataType::F16;
    node.is_stored = !node.is<View>() || !graph_[node.inputs[0]].is_stored;
    node.name.clear();
    return copy;
  }

  Graph& graph_;
  Uses uses_;
  std::vector<Region> regions_;
  RegionReaders readers_;
  std::set<ValueId> attentions_;  ///< The roots of those whose kernels load halves.
};

}  // namespace

Graph spare_outputs(Graph graph, const Target& target) {
  const std::map<ValueId, ValueId> leaders = OutputSparer(graph, target).run();
  if (leaders.empty()) return graph;
  std::vector<ValueId> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](ValueId value) {
    const auto leader = leaders.find(value);
    return leader == leaders.end() ? std::pair(value, false) : std::pair(leader->second, true);
  });
  return rewrite(graph, order, [](Value copy, ValueId /*original*/) { return copy; });
}

}  // namespace infer
