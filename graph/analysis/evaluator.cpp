#include "graph/analysis/evaluator.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "graph/analysis/contraction.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

using Position = std::span<const int64_t>;

bool holds(const Condition& condition, Position position) {
  return std::ranges::all_of(condition, [&](const Bound& bound) {
    const int64_t index = bound.index.evaluate(position);
    return index >= 0 && index < bound.extent;
  });
}

class NodeEvaluator {
 public:
  NodeEvaluator(const Graph& graph, ValueId value, std::vector<Tensor> operands)
      : graph_(graph), value_(value), node_(graph[value]), operands_(std::move(operands)) {}

  Tensor operator()(const Input& /*input*/) const { throw std::logic_error("an input has no value"); }
  Tensor operator()(const Constant& constant) const { return constant.tensor; }
  Tensor operator()(const Reorder& /*reorder*/) const { return operands_[0]; }
  Tensor operator()(const Conv& /*conv*/) const { return contract(); }
  Tensor operator()(const MatMul& /*matmul*/) const { return contract(); }

  Tensor operator()(const Iota& iota) const {
    return each_element([&](Position position) { return iota.index.evaluate(position); });
  }

  Tensor operator()(const Map& map) const {
    const std::vector<Index> offsets = broadcast_offsets(0);
    std::vector<Scalar> arguments(operands_.size());
    return each_element([&](Position position) {
      for (size_t which = 0; which < arguments.size(); ++which) {
        arguments[which] = operands_[which].at(offsets[which].evaluate(position));
      }
      return apply(map.function, operands_.back().type(), arguments);
    });
  }

  Tensor operator()(const View& view) const {
    const Index offset = flatten(view.source, operands_[0].shape());
    return each_element([&](Position position) {
      return holds(view.condition, position) ? operands_[0].at(offset.evaluate(position)) : view.fill;
    });
  }

  Tensor operator()(const Reduce& reduce) const {
    const Shape extents = reduced_extents(reduce, operands_[0].shape());
    const int64_t count = element_count(extents);
    const Coordinates reduced = unflatten(Index::variable(node_.rank(), count), extents);
    const Index offset = flatten(reduce_position(reduce, coordinates_of(node_.shape), reduced), operands_[0].shape());
    return each_fold(count, identity_of(reduce, node_.type), [&](Scalar total, Position position) {
      return apply(reduce.function, node_.type, std::array{total, operands_[0].at(offset.evaluate(position))});
    });
  }

  Tensor operator()(const Concat& concat) const {
    return each_element([&](Position position) {
      Shape inner(position.begin(), position.end());
      auto part = operands_.begin();
      for (; inner[concat.axis] >= part->shape()[concat.axis]; ++part) inner[concat.axis] -= part->shape()[concat.axis];
      int64_t offset = 0;
      for (size_t axis = 0; axis < inner.size(); ++axis) offset = offset * part->shape()[axis] + inner[axis];
      return part->at(offset);
    });
  }

  Tensor operator()(const Gather& gather) const {
    const std::vector<Index> offsets = broadcast_offsets(1);
    return each_element([&](Position position) {
      int64_t offset = 0;
      for (size_t axis = 0, next = 0; const auto& source : gather.source) {
        const int64_t extent = operands_[0].shape()[axis++];
        const int64_t index =
            source ? source->evaluate(position) : to_integer(operands_[next + 1].at(offsets[next].evaluate(position)));
        if (!source) ++next;
        if (index < 0 || index >= extent) throw ModelError("the index {} lies outside an extent of {}", index, extent);
        offset = offset * extent + index;
      }
      return operands_[0].at(offset);
    });
  }

 private:
  Tensor contract() const {
    const Contraction contraction(graph_, value_);
    const int64_t depth = contraction.depth();
    const auto [left, right, condition] =
        contraction.factors(coordinates_of(node_.shape), Index::variable(node_.rank(), depth));
    const Index left_offset = flatten(left, operands_[0].shape());
    const Index right_offset = flatten(right, operands_[1].shape());
    const Condition& within = condition;
    return each_fold(depth, round_to(node_.type, 0.0), [&](Scalar total, Position position) {
      if (!holds(within, position)) return total;
      const std::array factors{operands_[0].at(left_offset.evaluate(position)),
                               operands_[1].at(right_offset.evaluate(position))};
      return apply(Function::Add, node_.type, std::array{total, apply(Function::Multiply, node_.type, factors)});
    });
  }

  /// The offsets at which the operands from `first` on are read when they broadcast to the result.
  std::vector<Index> broadcast_offsets(size_t first) const {
    std::vector<Index> offsets;
    for (const Tensor& operand : std::span(operands_).subspan(first)) {
      offsets.push_back(flatten(broadcast_position(coordinates_of(node_.shape), operand.shape()), operand.shape()));
    }
    return offsets;
  }

  Tensor each_element(const std::function<Scalar(Position)>& element) const {
    Shape position(node_.shape.size());
    return Tensor::generate(node_.type, node_.shape, [&](int64_t) {
      const Scalar result = element(position);
      next_position(position, node_.shape);
      return result;
    });
  }

  /// Folds `count` steps into each element. `step` sees the element's position, then the step's number.
  Tensor each_fold(int64_t count, Scalar start, const std::function<Scalar(Scalar, Position)>& step) const {
    Shape variables(node_.shape.size() + 1);
    return each_element([&](Position position) {
      std::ranges::copy(position, variables.begin());
      Scalar total = start;
      for (variables.back() = 0; variables.back() < count; ++variables.back()) total = step(total, variables);
      return total;
    });
  }

  const Graph& graph_;
  ValueId value_;
  const Node& node_;
  std::vector<Tensor> operands_;
};

std::vector<Tensor> evaluate_values(const Graph& graph, const std::vector<ValueId>& wanted,
                                    std::map<ValueId, Tensor> known) {
  const auto look_up = [&](const std::vector<ValueId>& values) {
    std::vector<Tensor> tensors;
    tensors.reserve(values.size());
    for (const ValueId value : values) tensors.push_back(known.at(value));
    return tensors;
  };
  for (const ValueId value : ancestors(graph, wanted)) {
    if (known.contains(value)) continue;
    known.emplace(value, std::visit(NodeEvaluator(graph, value, look_up(graph[value].inputs)), graph[value].operation));
  }
  return look_up(wanted);
}

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs) {
  std::map<ValueId, Tensor> known;
  for (size_t which = 0; which < inputs.size(); ++which) known.emplace(graph.inputs.at(which).value, inputs[which]);
  std::vector<ValueId> wanted(graph.outputs.size());
  std::ranges::transform(graph.outputs, wanted.begin(), &Port::value);
  return evaluate_values(graph, wanted, std::move(known));
}

Tensor evaluate_constant(const Graph& graph, ValueId value) { return evaluate_values(graph, {value}, {}).front(); }

}  // namespace infer
