#include "graph/analysis/evaluator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include "graph/analysis/contraction.hpp"
#include "graph/analysis/recurrence.hpp"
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

int64_t checked_index(int64_t index, int64_t extent) {
  if (index < 0 || index >= extent) throw ModelError("the index {} lies outside an extent of {}", index, extent);
  return index;
}

class NodeEvaluator {
 public:
  NodeEvaluator(const Graph& graph, ValueId value, std::vector<Tensor> operands)
      : graph_(graph), value_(value), node_(graph[value]), shape_(node_.shape), operands_(std::move(operands)) {}

  Tensor operator()(const Input& /*input*/) const { throw std::logic_error("an input has no value"); }
  Tensor operator()(const Constant& constant) const { return constant.tensor; }
  Tensor operator()(const Reorder& /*reorder*/) const { return operands_[0]; }
  Tensor operator()(const Conv& /*conv*/) const { return contract(); }
  Tensor operator()(const MatMul& /*matmul*/) const { return contract(); }
  Tensor operator()(const Recurrence& recurrence) const { return evaluate_recurrence(recurrence, operands_); }

  Tensor operator()(const Iota& iota) const {
    return each_element([&](Position position) { return iota.index.evaluate(position); });
  }

  Tensor operator()(const Map& map) const {
    if (map.function == Function::BitCast) {
      return Tensor::from_bytes(node_.type, shape_, {operands_[0].bytes().begin(), operands_[0].bytes().end()});
    }
    const std::vector<Index> offsets = broadcast_offsets(0);
    std::vector<Scalar> arguments(operands_.size());
    return each_element([&](Position position) {
      for (size_t which = 0; which < arguments.size(); ++which) {
        arguments[which] = operands_[which].at(offsets[which].evaluate(position));
      }
      const Scalar result = apply(map.function, operands_.back().type(), arguments);
      if (map.function == Function::Cast && operands_[0].type() == DataType::U64 && is_float(node_.type))
        return Scalar{static_cast<double>(static_cast<uint64_t>(to_integer(result)))};
      if (map.function != Function::Quantize) return result;
      return Scalar{std::clamp(to_integer(result), to_integer(lowest(node_.type)), to_integer(highest(node_.type)))};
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
    const Index offset = flatten(reduce_position(reduce, coordinates_of(shape_), reduced), operands_[0].shape());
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
        offset = offset * extent + checked_index(index, extent);
      }
      return operands_[0].at(offset);
    });
  }

  Tensor operator()(const Scatter& scatter) const {
    const Tensor& indices = operands_[1];
    const Tensor& updates = operands_[2];
    Coordinates target = coordinates_of(updates.shape());
    const Index index_offset = flatten(broadcast_position(target, indices.shape()), indices.shape());
    target[scatter.axis] = 0;
    const Index line = flatten(target, shape_);

    std::vector<Scalar> result(operands_[0].size());
    for (int64_t offset = 0; Scalar & element : result) element = operands_[0].at(offset++);
    Shape position(node_.rank());
    for (int64_t offset = 0; offset < updates.size(); ++offset, next_position(position, updates.shape())) {
      const int64_t index = to_integer(indices.at(index_offset.evaluate(position)));
      Scalar& element =
          result[line.evaluate(position) + checked_index(index, shape_[scatter.axis]) * stride(scatter.axis)];
      const Scalar update = updates.at(offset);
      element = scatter.function ? apply(*scatter.function, node_.type, std::array{element, update}) : update;
    }
    return Tensor::generate(node_.type, shape_, [&](int64_t offset) { return result[offset]; });
  }

  Tensor operator()(const Cumulative& cumulative) const {
    return each_line(cumulative.axis, [&](std::vector<Scalar>& line) {
      std::partial_sum(line.begin(), line.end(), line.begin(), [&](Scalar total, Scalar element) {
        return apply(cumulative.function, node_.type, std::array{total, element});
      });
    });
  }

  Tensor operator()(const Sort& sort) const {
    const auto is_less = [&](Scalar left, Scalar right) {
      if (std::isnan(to_double(right))) return !std::isnan(to_double(left));
      return to_integer(apply(Function::Less, operands_[0].type(), std::array{left, right})) != 0;
    };
    return each_line(sort.axis, [&](std::vector<Scalar>& line) {
      std::vector<int64_t> order(line.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](int64_t first, int64_t second) {
        if (is_less(line[first], line[second])) return !sort.descending;
        return is_less(line[second], line[first]) ? sort.descending : first < second;
      });
      line.assign(order.begin(), order.end());
    });
  }

  Tensor operator()(const Forest& forest) const {
    const auto entry = [&](size_t operand, int64_t row, int64_t column) {
      return operands_[operand].at(row * operands_[operand].shape()[1] + column);
    };
    const DataType type = operands_[0].type();
    return each_fold(forest.trees, identity_of({forest.function}, node_.type), [&](Scalar total, Position position) {
      int64_t place = position[1] * forest.trees + position[3];
      for (int64_t step = 0; step < forest.depth; ++step) {
        const Scalar key = entry(0, position[0], to_integer(entry(1, place, 0)));
        const Scalar offset = round_to(type, apply(Function::Subtract, type, std::array{key, entry(1, place, 1)}));
        const Scalar is_beyond = apply(Function::Less, type, std::array{entry(1, place, 2), offset});
        place = to_integer(entry(1, place, 3)) + to_integer(is_beyond);
      }
      return apply(forest.function, node_.type,
                   std::array{total, entry(2, to_integer(entry(1, place, 1)), position[2])});
    });
  }

 private:
  int64_t stride(int axis) const { return element_count(std::span(shape_).subspan(axis + 1)); }

  /// Lets `rewrite` turn each line of the operand along `axis` into that line of the result.
  Tensor each_line(int axis, const std::function<void(std::vector<Scalar>&)>& rewrite) const {
    const int64_t step = stride(axis);
    std::vector<Scalar> result(operands_[0].size());
    std::vector<Scalar> line(result.empty() ? 0 : shape_[axis]);
    for (int64_t start = 0; start < std::ssize(result); ++start) {
      if (start / step % shape_[axis] != 0) continue;
      for (size_t place = 0; place < line.size(); ++place) line[place] = operands_[0].at(start + place * step);
      rewrite(line);
      for (size_t place = 0; place < line.size(); ++place) result[start + place * step] = line[place];
    }
    return Tensor::generate(node_.type, shape_, [&](int64_t offset) { return result[offset]; });
  }

  Tensor contract() const {
    const Contraction contraction(graph_, value_);
    const int64_t depth = contraction.depth();
    const auto [left, right, condition] =
        contraction.factors(coordinates_of(shape_), Index::variable(node_.rank(), depth));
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
      offsets.push_back(flatten(broadcast_position(coordinates_of(shape_), operand.shape()), operand.shape()));
    }
    return offsets;
  }

  Tensor each_element(const std::function<Scalar(Position)>& element) const {
    Shape position(shape_.size());
    return Tensor::generate(node_.type, shape_, [&](int64_t) {
      const Scalar result = element(position);
      next_position(position, shape_);
      return result;
    });
  }

  /// Folds `count` steps into each element. `step` sees the element's position, then the step's number.
  Tensor each_fold(int64_t count, Scalar start, const std::function<Scalar(Scalar, Position)>& step) const {
    Shape variables(shape_.size() + 1);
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
  Shape shape_;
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
