#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// The work of one kernel: a stored value, and all that is computed on the way to it from other stored values.
///
/// Regions are not kept in the graph. They follow from Node::is_stored, so a pass cannot leave them stale.
struct Region {
  ValueId root;
  bool checks_halves = false;     ///< It narrows its root to halves, and must report a value that is too large for one.
  std::vector<ValueId> members;   ///< Ascending, so the root is last. A member may be in other regions too.
  std::vector<ValueId> inputs;    ///< The stored values that it reads, in order of first use.
  std::vector<ValueId> products;  ///< The members that are a Conv or a MatMul.
  std::vector<ValueId> reductions;     ///< The members that are a Reduce.
  std::optional<ValueId> overwritten;  ///< The input whose memory the root takes, if any: see `can_overwrite`.

  bool is_pointwise() const { return products.empty() && reductions.empty(); }
};

Region region_of(const Graph& graph, ValueId root);

/// The region of each stored value that needs a kernel, in an order in which they can run.
std::vector<Region> regions_of(const Graph& graph);

/// For each stored value, the roots of the regions that read it.
using RegionReaders = std::map<ValueId, std::set<ValueId>>;
RegionReaders readers_among(const std::vector<Region>& regions);

/// The members that depend on the `derived` values, ascending.
std::vector<ValueId> members_after(const Graph& graph, const Region& region, std::set<ValueId> derived);
/// Whether all of those are maps of one shape.
bool only_maps_follow(const Graph& graph, const Region& region, std::set<ValueId> derived, const Extents& shape);
/// Whether `first` reaches the root only through the first operand of `reader`, and that only through maps of its
/// shape.
bool only_maps_lead_to(const Graph& graph, const Region& region, ValueId first, ValueId reader);

/// Whether the root could be written over one of the region's inputs, were that needed no longer: the two are stored
/// alike, and each element of the input is read only for the same element of the root.
bool can_overwrite(const Graph& graph, const Region& region, ValueId input);

/// The model's nodes that a region does the work of, in the model's order.
std::vector<Origin> origins_of(const Graph& graph, const Region& region);

/// The least work that a region takes: two operations for each step of its products, each tensor moved once.
/// Open extents count as their typical values.
struct Work {
  int64_t operations = 0;
  int64_t bytes = 0;
};
Work work_of(const Graph& graph, const Region& region);

/// The element of a stored value that is read for `value` at `position`.
struct Element {
  ValueId value;
  Index offset;
};
/// Looks through views that have no condition. Nothing, if `value` is computed in any other way.
std::optional<Element> stored_element(const Graph& graph, ValueId value, Coordinates position);

/// The byte strides of an element whose offset is linear in the variables of `extents`, if a copy engine can follow
/// them: elements lie side by side along `inner`, and each run of them starts on a 16-byte boundary. Any further
/// variables may move the whole of it in any way.
std::optional<Extents> copy_strides(const Graph& graph, const Element& element, const Extents& extents, int inner);

}  // namespace infer
