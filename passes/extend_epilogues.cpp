// A product's kernel does the maps after it for nothing, unless a view comes between. Maps are moved in front of a view
// that only rearranges, and a product whose two halves gate each other becomes two products.

#include <algorithm>

#include "graph/analysis/inverse_view.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

bool is_only_mapped(const Graph& graph, const Uses& uses, ValueId value) {
  return !uses.is_output(value) && std::ranges::all_of(uses.readers(value), [&](ValueId reader) {
    return graph[reader].is<Map>() && surely_same_shape(graph[reader].shape, graph[value].shape);
  });
}

/// Whether a value is read twice, once on the way to a reduction. Its norm is one kernel only if it stays in one piece.
bool is_normalized(const Graph& graph, const Uses& uses, ValueId value) {
  const auto is_reduced = [&](ValueId map) {
    return std::ranges::any_of(uses.readers(map), [&](ValueId reader) { return graph[reader].is<Reduce>(); });
  };
  const std::vector<ValueId>& maps = uses.readers(value);
  return std::ranges::any_of(maps, is_reduced) && !std::ranges::all_of(maps, is_reduced);
}

/// Whether it is half of the columns of its operand.
bool is_half_of_columns(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (!node.is<View>() || !node.as<View>()->condition.empty() || node.rank() == 0) return false;
  Extents whole = node.shape;
  whole.back() *= 2;
  Coordinates source = node.as<View>()->source;
  if (!surely_same_shape(whole, graph[node.inputs[0]].shape)) return false;
  source.back() = source.back() - source.back().constant_part();
  return source == coordinates_of(node.shape);
}

Graph split_gates(const Graph& graph) {
  // With fewer, one more kernel costs more than it saves.
  constexpr int64_t kFewestRows = 256;
  const Uses uses(graph);
  const auto is_gated = [&](ValueId layer) {
    return !uses.is_output(layer) && std::ranges::all_of(uses.readers(layer), [&](ValueId half) {
      return is_half_of_columns(graph, half) && is_only_mapped(graph, uses, half);
    });
  };
  return rewrite(graph, [&](Value copy, ValueId original) {
    if (!is_half_of_columns(graph, original) || !is_gated(graph[original].inputs[0])) return copy;
    const Value layer = copy.input(0);
    const bool has_bias = layer.node().is(Function::Add) && layer.input(1).node().is_constant &&
                          surely_same_shape(layer.input(1).shape(), {layer.extent(-1)}) &&
                          uses.is_single(graph[graph[original].inputs[0]].inputs[0]);
    const Value product = has_bias ? layer.input(0) : layer;
    if (!product.node().is<MatMul>() || !product.input(1).node().is_constant || product.input(1).rank() != 2 ||
        !surely_same_shape(product.shape(), layer.shape()) ||
        copy.size().typical() < kFewestRows * copy.extent(-1).typical()) {
      return copy;
    }
    const Extent start = copy.node().as<View>()->source.back().constant_part();
    copy.builder().set_origins(merge_origins(product.node().origins, layer.node().origins));
    const Value half = matmul(product.input(0), slice(product.input(1), 1, start, copy.extent(-1)));
    return has_bias ? half + slice(layer.input(1), 0, start, copy.extent(-1)) : half;
  });
}

/// `operand` of a map, for the elements in the order that `inverse` gives. It broadcasts where it did before.
Value rearranged(Value operand, const Coordinates& inverse, Extents shape) {
  if (operand.node().is_literal()) return reshape(operand, {});
  const Coordinates source = broadcast_position(inverse, operand.shape());
  for (int axis = 0; Extent & extent : shape) {
    if (std::ranges::none_of(source, [&](const Index& index) { return index.depends_on(axis); })) extent = 1;
    ++axis;
  }
  return view(operand, shape, {.source = source});
}

class MapMover {
 public:
  explicit MapMover(const Graph& graph) : graph_(graph), uses_(graph), ends_(graph.size(), End::Other) {}

  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (node.is_constant) return copy;
    if (node.is_product()) ends_[original] = End::Epilogue;
    if (node.is<View>() && ends_[node.inputs[0]] != End::Other && uses_.is_single(node.inputs[0])) {
      ends_[original] = End::View;
      // It may undo the view that the maps have passed.
      return view(copy.input(0), copy.shape(), *node.as<View>());
    }
    // Quantization is found by its form, which views inside it would hide.
    if (!node.is<Map>() || (!is_float(node.type) && node.type != DataType::Bool)) return copy;

    for (size_t which = 0; which < node.inputs.size(); ++which) {
      const ValueId input = node.inputs[which];
      if (ends_[input] == End::Other || !is_only_mapped(graph_, uses_, input) || is_normalized(graph_, uses_, input))
        continue;
      if (!copy.input(which).node().is<View>()) {
        ends_[original] = End::Epilogue;
        return copy;
      }
      if (const auto inverse = inverse_of(copy.builder().graph(), copy.input(which).id())) {
        ends_[original] = End::View;
        return moved_before(copy, which, *inverse);
      }
    }
    return copy;
  }

 private:
  /// What a value is the end of: a product and its maps, or a view of those.
  enum class End { Other, Epilogue, View };

  static Value moved_before(Value map, size_t which, const Coordinates& inverse) {
    const Value shown = map.input(which);
    const Extents shape = shown.input(0).shape();
    const View forward = *shown.node().as<View>();
    std::vector<Value> operands;
    for (size_t other = 0; other < map.node().inputs.size(); ++other) {
      const Value operand = map.input(other);
      const bool is_alike = operand.node().operation == shown.node().operation &&
                            surely_same_shape(operand.shape(), shown.shape()) &&
                            surely_same_shape(operand.input(0).shape(), shape);
      operands.push_back(is_alike ? operand.input(0) : rearranged(operand, inverse, shape));
    }
    const Value moved = map.builder().add(*map.node().as<Map>(), operands, map.type(), shape);
    map.builder().set_origins(shown.node().origins);
    return view(moved, map.shape(), forward);
  }

  const Graph& graph_;
  Uses uses_;
  std::vector<End> ends_;
};

}  // namespace

Graph extend_epilogues(const Graph& graph) {
  const Graph gated = split_gates(graph);
  return rewrite(gated, MapMover(gated));
}

}  // namespace infer
