#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// The regions that run with every inference, by their roots, in the order of `regions_of`.
std::vector<ValueId> layers_of(const Graph& graph);

/// A picture of the graph in Graphviz's language. Each region is a box that lists the model's nodes in it; a graph
/// that is not fused yet has a box a node. Constants, and the work on them at load, are left out.
///
/// Boxes are coloured by their kind of work or, where `milliseconds` has their roots, by their time.
std::string to_dot(const Graph& graph, const std::map<ValueId, double>& milliseconds = {});

}  // namespace infer
