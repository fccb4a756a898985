#include "graph/analysis/region.hpp"

#include <algorithm>
#include <set>

#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

/// Whether the node gives only what its operands hold, or zeros.
bool only_moves(const Node& node) {
  if (const View* view = node.as<View>()) return to_double(view->fill) == 0;
  if (const auto* scatter = node.as<Scatter>()) return !scatter->function;
  return node.is<Reorder>() || node.is<Concat>() || node.is<Gather>() || !is_float(node.type);
}

bool narrows_to_halves(const Graph& graph, const Region& region) {
  const Node& root = graph[region.root];
  if (root.storage.type != DataType::F16) return false;
  // A half that the model declares, and that has no wider form to fall back on, overflows to infinity.
  const auto is_root = [&](const Port& output) { return output.value == region.root; };
  if (root.type == DataType::F16 && (root.is_constant || std::ranges::any_of(graph.outputs, is_root))) return false;
  const auto is_narrow = [&](ValueId input) {
    return graph[input].storage.type == DataType::F16 || !is_float(graph[input].type);
  };
  return !std::ranges::all_of(region.inputs, is_narrow) ||
         !std::ranges::all_of(region.members, [&](ValueId member) { return only_moves(graph[member]); });
}

}  // namespace

Region region_of(const Graph& graph, ValueId root) {
  Region region{.root = root};
  std::set<ValueId> seen;
  const auto visit = [&](const auto& self, ValueId value) -> void {
    if (!seen.insert(value).second) return;
    if (value != root && graph[value].is_stored) return region.inputs.push_back(value);
    region.members.push_back(value);
    for (const ValueId input : graph[value].inputs) self(self, input);
  };
  visit(visit, root);

  std::ranges::sort(region.members);
  for (const ValueId member : region.members) {
    if (graph[member].is_product()) region.products.push_back(member);
    if (graph[member].is<Reduce>()) region.reductions.push_back(member);
  }
  region.checks_halves = narrows_to_halves(graph, region);
  return region;
}

std::vector<Region> regions_of(const Graph& graph) {
  std::vector<Region> regions;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.is_stored && !node.is_assembled && !node.is<Input>() && !node.is<Constant>())
      regions.push_back(region_of(graph, value));
  }
  return regions;
}

RegionReaders readers_among(const std::vector<Region>& regions) {
  RegionReaders readers;
  for (const Region& region : regions) {
    for (const ValueId input : region.inputs) readers[input].insert(region.root);
  }
  return readers;
}

std::vector<ValueId> members_after(const Graph& graph, const Region& region, std::set<ValueId> derived) {
  std::vector<ValueId> members;
  for (const ValueId member : region.members) {
    if (std::ranges::none_of(graph[member].inputs, [&](ValueId value) { return derived.contains(value); })) continue;
    derived.insert(member);
    members.push_back(member);
  }
  return members;
}

bool only_maps_follow(const Graph& graph, const Region& region, std::set<ValueId> derived, const Extents& shape) {
  return std::ranges::all_of(members_after(graph, region, std::move(derived)), [&](ValueId member) {
    return graph[member].is<Map>() && surely_same_shape(graph[member].shape, shape);
  });
}

bool only_maps_lead_to(const Graph& graph, const Region& region, ValueId first, ValueId reader) {
  const ValueId last = graph[reader].inputs[0];
  std::set<ValueId> derived{first};
  const auto is_derived = [&](ValueId value) { return derived.contains(value); };
  for (const ValueId member : region.members) {
    const Node& node = graph[member];
    if (std::ranges::none_of(std::span(node.inputs).subspan(member == reader ? 1 : 0), is_derived)) continue;
    if (!node.is<Map>() || !surely_same_shape(node.shape, graph[first].shape) || member > last) return false;
    derived.insert(member);
  }
  return is_derived(last);
}

bool can_overwrite(const Graph& graph, const Region& region, ValueId input) {
  const Node& root = graph[region.root];
  if (!surely_same_shape(graph[input].shape, root.shape) || graph[input].storage != root.storage) return false;
  if (root.storage.place || graph[input].is_assembled) return false;
  return only_maps_follow(graph, region, {input}, root.shape);
}

std::vector<Origin> origins_of(const Graph& graph, const Region& region) {
  std::vector<int> places;
  for (const ValueId member : region.members) {
    if (!graph[member].is_constant || member == region.root) places = merge_origins(places, graph[member].origins);
  }
  std::vector<Origin> origins(places.size());
  std::ranges::transform(places, origins.begin(), [&](int place) { return graph.origins[place]; });
  return origins;
}

Work work_of(const Graph& graph, const Region& region) {
  Work work{.bytes = graph[region.root].stored_bytes().typical()};
  for (const ValueId input : region.inputs) work.bytes += graph[input].stored_bytes().typical();
  for (const ValueId product : region.products) {
    work.operations +=
        2 * element_count(graph[product].shape).typical() * Contraction(graph, product).depth().typical();
  }
  return work;
}

std::optional<Element> stored_element(const Graph& graph, ValueId value, Coordinates position) {
  while (!graph[value].is_stored) {
    const View* view = graph[value].as<View>();
    if (view == nullptr || !view->condition.empty()) return std::nullopt;
    position = substitute(view->source, position);
    value = graph[value].inputs[0];
  }
  return Element{value, graph[value].offset(position)};
}

std::optional<Extents> copy_strides(const Graph& graph, const Element& element, const Extents& extents, int inner) {
  constexpr int64_t kAlignment = 16;
  const int64_t width = size_of(graph[element.value].storage.type);
  const Index offset = element.offset * width;
  if (!surely_multiple(offset.constant_part(), kAlignment)) return std::nullopt;
  Extents strides(extents.size());
  for (const auto& [factor, atom] : offset.terms()) {
    if (atom->kind == Index::Atom::Kind::Variable && atom->number < std::ssize(extents)) {
      strides[atom->number] = factor;
      continue;
    }
    for (int axis = 0; axis < std::ssize(extents); ++axis) {
      if (atom->left.depends_on(axis) || atom->right.depends_on(axis)) return std::nullopt;
    }
    if (!surely_multiple(factor, kAlignment)) return std::nullopt;
  }
  for (int axis = 0; Extent & stride : strides) {
    if (extents[axis] == 1) stride = axis == inner ? width : kAlignment;
    if (axis++ == inner ? !surely_equal(stride, width) : stride <= 0 || !surely_multiple(stride, kAlignment))
      return std::nullopt;
  }
  return strides;
}

}  // namespace infer
