#pragma once

#include <functional>
#include <set>
#include <vector>

#include "graph/analysis/region.hpp"

namespace infer {

/// Whether its shape or its operation has one.
bool has_open_extents(const Node& node);
bool has_open_extents(const Graph& graph);

/// The numbers of the symbols that a region's kernel may need, ascending.
std::vector<int> symbols_of(const Graph& graph, const Region& region);

/// Those of the heights, widths and depths of the images that a graph convolves.
std::set<int> symbols_of_sides(const Graph& graph);

/// The node with each open extent replaced.
Node with_extents(Node node, const std::function<Extent(Extent)>& replace);

/// The graph for one run: its extents are fixed, and all else is as it was.
Graph graph_at(Graph graph, SymbolValues values);

}  // namespace infer
