// A classifier reads one token of its last layer, and a language model the last one. The model computes all the others
// too, back to the attention that mixes them.

#include <algorithm>
#include <map>
#include <optional>

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// Some of a value's elements: the first and the last coordinate along each axis.
using Box = std::vector<Reach>;

Reach all_of(Extent extent) { return {0, extent - 1}; }
Extent count_of(const Reach& reach) { return reach.high - reach.low + 1; }

Box whole(const Extents& shape) {
  Box box(shape.size());
  std::ranges::transform(shape, box.begin(), all_of);
  return box;
}

Extents shape_of(const Box& box) {
  Extents shape(box.size());
  std::ranges::transform(box, shape.begin(), count_of);
  return shape;
}

/// Where the elements of a box lie in the whole value, by their coordinates in the box.
Coordinates position_of(const Box& box) {
  Coordinates position = coordinates_of(shape_of(box));
  for (size_t axis = 0; axis < box.size(); ++axis) position[axis] = position[axis] + box[axis].low;
  return position;
}

/// Where two ends cannot be compared, it takes that of the axis.
Reach hull(const Reach& one, const Reach& other, Extent extent) {
  Reach both = all_of(extent);
  if (surely_at_most(other.low, one.low)) both.low = other.low;
  if (surely_at_most(one.low, other.low)) both.low = one.low;
  if (surely_at_most(one.high, other.high)) both.high = other.high;
  if (surely_at_most(other.high, one.high)) both.high = one.high;
  return both;
}

/// The axis of a node whose coordinate it reads an operand's axis at, or nothing if it reads all along that.
std::optional<int> followed_axis(const Node& node, size_t which, int axis, int operand_rank) {
  if (const Reduce* reduce = node.as<Reduce>()) {
    if (std::ranges::count(reduce->axes, axis) > 0) return std::nullopt;
    return reduce->keep_axes ? axis : axis - (std::ranges::lower_bound(reduce->axes, axis) - reduce->axes.begin());
  }
  if (const Concat* join = node.as<Concat>()) return axis == join->axis ? std::nullopt : std::optional(axis);
  if (node.is<MatMul>()) {
    if (axis >= operand_rank - (which == 0 ? 1 : 2)) return std::nullopt;
  } else if (!node.is<Map>()) {
    return std::nullopt;
  }
  return axis + node.rank() - operand_rank;
}

/// Whether a node can leave out some of this axis. A product keeps its columns, since its weights may be packed.
bool can_narrow(const Node& node, int axis) {
  if (node.is_constant) return false;
  if (const Concat* join = node.as<Concat>()) return axis != join->axis;
  return node.is<MatMul>() ? axis < node.rank() - 1 : node.is<Map>() || node.is<View>() || node.is<Reduce>();
}

/// What a node reads of an operand, when it computes the elements in `box`.
Box read_by(const Node& node, const Box& box, size_t which, const Extents& operand) {
  Box read = whole(operand);
  const View* rearranging = node.as<View>();
  const Coordinates source = rearranging ? substitute(rearranging->source, position_of(box)) : Coordinates{};
  for (int axis = 0; axis < std::ssize(operand); ++axis) {
    if (rearranging) {
      const Reach reach = source[axis].reach();
      if (surely_at_most(0, reach.low) && surely_less(reach.high, operand[axis])) read[axis] = reach;
    } else if (const auto own = followed_axis(node, which, axis, static_cast<int>(operand.size()))) {
      if (!surely_equal(count_of(box[*own]), node.shape[*own]) && operand[axis] != 1) read[axis] = box[*own];
    }
  }
  return read;
}

/// What each value has to hold. To save less than half of an axis is not worth other kernels.
std::vector<Box> needed_boxes(const Graph& graph) {
  std::vector<std::optional<Box>> read(graph.size());
  for (const Port& output : graph.outputs) read[output.value] = whole(graph[output.value].shape);
  std::vector<Box> boxes(graph.size());
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const Node& node = graph[value];
    Box& box = boxes[value] = read[value].value_or(whole(node.shape));
    for (int axis = 0; axis < node.rank(); ++axis) {
      const Extent count = count_of(box[axis]);
      if (!can_narrow(node, axis) || !surely_less(0, count) || count.typical() * 2 > node.shape[axis].typical())
        box[axis] = all_of(node.shape[axis]);
    }
    for (size_t which = 0; which < node.inputs.size(); ++which) {
      const Extents& shape = graph[node.inputs[which]].shape;
      Box own = read_by(node, box, which, shape);
      std::optional<Box>& all = read[node.inputs[which]];
      for (size_t axis = 0; all && axis < shape.size(); ++axis) own[axis] = hull(own[axis], (*all)[axis], shape[axis]);
      all = std::move(own);
    }
  }
  return boxes;
}

class Narrower {
 public:
  explicit Narrower(const Graph& graph) : graph_(graph), boxes_(needed_boxes(graph)) {}

  /// Only products are worth narrowing for their own sake. What reads their parts follows.
  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
    const bool is_whole = surely_same_shape(shape_of(boxes_[original]), node.shape);
    const bool reads_part = std::ranges::any_of(node.inputs, [&](ValueId input) { return parts_.contains(input); });
    if (!reads_part && (is_whole || !node.is<MatMul>())) return copy;
    const Value part = narrowed(copy, original);
    if (is_whole) return part;
    parts_.emplace(original, part);
    return copy;  // Nothing reads it.
  }

 private:
  Value narrowed(Value copy, ValueId original) const {
    const Node& node = graph_[original];
    const Box& box = boxes_[original];
    if (const View* all = node.as<View>()) {
      const Coordinates position = position_of(box);
      return read(copy.input(0), node.inputs[0], shape_of(box),
                  {substitute(all->source, position), substitute(all->condition, position), all->fill});
    }
    std::vector<Value> operands;
    for (size_t which = 0; which < node.inputs.size(); ++which) {
      const Box needed = read_by(node, box, which, graph_[node.inputs[which]].shape);
      operands.push_back(
          read(copy.input(which), node.inputs[which], shape_of(needed), {.source = position_of(needed)}));
    }
    return copy.builder().add(node.operation, operands, node.type, shape_of(box));
  }

  /// A view of a value, which reads its part if it has one.
  Value read(Value copy, ValueId original, const Extents& shape, View of_whole) const {
    const auto part = parts_.find(original);
    if (part == parts_.end()) return view(copy, shape, std::move(of_whole));
    for (size_t axis = 0; Index & coordinate : of_whole.source) coordinate = coordinate - boxes_[original][axis++].low;
    return view(part->second, shape, std::move(of_whole));
  }

  const Graph& graph_;
  std::vector<Box> boxes_;
  std::map<ValueId, Value> parts_;
};

}  // namespace

Graph skip_unread(const Graph& graph) { return rewrite(graph, Narrower(graph)); }

}  // namespace infer
