#pragma once

#include <functional>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// The part of a graph that one stage runs.
struct StageGraph {
  Graph graph;
  // What its inputs and its outputs are in the whole graph.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// Computes `wanted` from the values that are known. Its outputs are those, then whatever it computes on the way that
/// the `live` values need, so that no later stage repeats the work.
StageGraph cut_stage(const Graph& whole, const std::vector<Port>& wanted, const std::vector<ValueId>& live,
                     const std::function<bool(ValueId)>& is_known);

/// The values before `first` from which `wanted` are computed, constants apart.
std::vector<ValueId> read_from_before(const Graph& whole, const std::vector<Port>& wanted, ValueId first);

}  // namespace infer
