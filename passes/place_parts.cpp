// A kernel that only joins or shuffles tensors is not needed if their own kernels write them where they belong. Each
// such part gets a place in the memory of the whole, which may in turn be part of another. A part that cannot have one,
// such as an input, is copied to its place. Where a convolution alone reads the whole, it may instead take the parts
// from where they are.

#include <algorithm>
#include <map>
#include <set>

#include "graph/analysis/inverse_view.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Kernels that write a value in blocks of this many columns can give each block a place of its own.
constexpr int64_t kPlacedBlock = 32;

/// The axis along which a value's elements are neighbours.
std::optional<int> inner_axis(const Node& node) {
  const std::optional<Extents> strides = node.offset(coordinates_of(node.shape)).strides(node.rank());
  for (int axis = 0; strides && axis < node.rank(); ++axis) {
    if (surely_equal((*strides)[axis], 1)) return axis;
  }
  return std::nullopt;
}

class Placer {
 public:
  Placer(Graph& graph, const Target& target) : graph_(graph), target_(target), uses_(graph) {}

  Graph run() {
    // Backwards, so that the place of each whole is known.
    for (ValueId value = graph_.size(); value-- > 0;) {
      try_to_read_in_parts(value);
      try_to_assemble(value);
    }
    return rewrite(graph_, [&](Value copy, ValueId original) {
      for (auto [entry, end] = copies_.equal_range(original); entry != end; ++entry) {
        const auto& [operand, storage] = entry->second;
        const Value part = reordered(copy.input(operand), storage);
        copy = with_input(copy, operand, with_origins(part, copy.node().origins));
      }
      return copy;
    });
  }

 private:
  struct Part {
    ValueId reader;
    size_t operand;
    Index place;
    bool is_copied;
  };

  bool only_moves(ValueId value) const {
    return graph_[value].is<Concat>() || graph_[value].is<Reorder>() || inverse_of(graph_, value);
  }

  /// A part that is a view would be copied.
  void try_to_read_in_parts(ValueId whole) {
    Node& node = graph_[whole];
    const auto is_view = [&](ValueId part) { return !graph_[part].is_stored && graph_[part].is<View>(); };
    if (!node.is<Concat>() || !node.is_stored || node.is_constant || node.storage.place || !uses_.is_single(whole) ||
        std::ranges::none_of(node.inputs, is_view)) {
      return;
    }
    if (!readers_) readers_ = readers_among(regions_of(graph_));
    const std::set<ValueId>& roots = (*readers_)[whole];
    if (roots.size() != 1) return;
    const ValueId root = *roots.begin();
    const Region reader = region_of(graph_, root);
    if (reader.products != uses_.readers(whole) || graph_[reader.products[0]].inputs[0] != whole ||
        target_.is_tuned(graph_, reader)) {
      return;
    }
    node.is_stored = false;
    node.is_stored = !target_.reads_parts(graph_, region_of(graph_, root));
  }

  void try_to_assemble(ValueId whole) {
    Node& node = graph_[whole];
    // Kernels choose the width of their indices by their own tensors.
    if (!node.is_stored || node.is_constant || !only_moves(whole) ||
        !surely_less(node.storage.layout.size(node.shape), int64_t{1} << 30)) {
      return;
    }
    std::vector<Part> parts;
    list_parts(whole, node.offset(coordinates_of(node.shape)), node.storage.type, parts);

    double saving = target_.launch_cost();
    for (const Part& part : parts) {
      const Node& own = graph_[value_of(part)];
      if (own.is_constant) return;
      saving += part.is_copied ? -target_.launch_cost() : 2 * static_cast<double>(own.stored_bytes().typical());
    }
    if (saving <= 0 || std::ranges::all_of(parts, &Part::is_copied)) return;

    node.is_assembled = true;
    for (const Part& part : parts) {
      Node& own = graph_[value_of(part)];
      if (part.is_copied) {
        copies_.emplace(part.reader,
                        std::pair(part.operand, Storage{node.storage.type, order_of(own, part.place), part.place}));
      } else {
        own.storage.place = part.place;
      }
    }
  }

  ValueId value_of(const Part& part) const { return graph_[part.reader].inputs[part.operand]; }

  /// The order in which a copy writes neighbours together.
  static Layout order_of(const Node& node, const Index& place) {
    for (const auto& [factor, atom] : place.terms()) {
      // Those of a pixel shuffle are neighbours only within a block.
      const bool is_in_block = atom->kind == Index::Atom::Kind::Remainder && atom->left.terms().size() == 1;
      const Index::Atom& inner = is_in_block ? *atom->left.terms()[0].atom : *atom;
      if (inner.kind == Index::Atom::Kind::Variable && surely_equal(factor, 1))
        return Layout::innermost(node.rank(), inner.number);
    }
    return {};
  }

  /// Follows a value that only moves its operands, and that lies at `place`, back to values that do more.
  void list_parts(ValueId mover, const Index& place, DataType type, std::vector<Part>& parts) const {
    const Node& node = graph_[mover];
    Extent start = 0;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const ValueId value = node.inputs[operand];
      Coordinates position = inverse_of(graph_, mover).value_or(coordinates_of(graph_[value].shape));
      if (const Concat* concat = node.as<Concat>()) {
        position[concat->axis] = position[concat->axis] + start;
        start += graph_[value].shape[concat->axis];
      }
      const Index own = place.substitute(position);
      const bool is_alone = std::ranges::count(node.inputs, value) == 1;
      if (!graph_[value].is_stored && is_alone && uses_.is_single(value) && only_moves(value)) {
        list_parts(value, own, type, parts);
      } else {
        const bool is_listed = std::ranges::any_of(parts, [&](const Part& part) { return value_of(part) == value; });
        parts.push_back({mover, operand, own, is_listed || !can_lie_at(value, own, type)});
      }
    }
  }

  /// Whether the kernels that write and read it would be as fast.
  bool can_lie_at(ValueId value, const Index& place, DataType type) const {
    const Node& node = graph_[value];
    const bool is_generated =
        node.is<Map>() || node.is_product() || node.is<Reduce>() || node.is<Gather>() || only_moves(value);
    if (!node.is_stored || !is_generated || uses_.is_output(value) || node.storage.place || node.storage.type != type) {
      return false;
    }
    const std::optional<int> axis = inner_axis(node);
    if (!axis || !surely_multiple(node.shape[*axis] * size_of(type), 16)) return false;
    if (copy_strides(graph_, {value, place}, node.shape, *axis)) return true;
    if (!uses_.is_single(value) || !surely_multiple(node.shape[*axis], kPlacedBlock)) return false;

    Extents block = node.shape;
    block[*axis] = kPlacedBlock;
    Coordinates position = coordinates_of(block);
    position[*axis] = Index::variable(node.rank(), node.shape[*axis] / kPlacedBlock) * kPlacedBlock + position[*axis];
    return copy_strides(graph_, {value, place.substitute(position)}, block, *axis).has_value();
  }

  Graph& graph_;
  const Target& target_;
  Uses uses_;
  std::optional<RegionReaders> readers_;                       ///< Few graphs need them.
  std::multimap<ValueId, std::pair<size_t, Storage>> copies_;  ///< By the node that reads them.
};

}  // namespace

Graph place_parts(Graph graph, const Target& target) { return Placer(graph, target).run(); }

}  // namespace infer
