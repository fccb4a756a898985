#include "graph/analysis/verifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "graph/error.hpp"

namespace infer {
namespace {

class NodeChecker {
 public:
  NodeChecker(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  void operator()(const Input& /*input*/) const { require_operands(0); }
  void operator()(const Iota& /*iota*/) const { require_operands(0); }

  void operator()(const Constant& constant) const {
    require_operands(0);
    require(constant.tensor.type() == node_.type && constant.tensor.shape() == node_.shape, "the data is different");
  }

  void operator()(const Map& map) const {
    require(std::ssize(node_.inputs) == arity_of(map.function), "the number of operands is wrong");
    const DataType type = graph_[node_.inputs.back()].type;
    require(accepts(map.function, type), "it is not defined for this type");
    Extents shape;
    for (size_t which = 0; which < node_.inputs.size(); ++which) {
      const bool is_condition = map.function == Function::Where && which == 0;
      require(operand(which).type == (is_condition ? DataType::Bool : type), "the types do not match");
      shape = broadcast_shapes(shape, operand(which).shape);
    }
    require(shape == node_.shape, "the operands broadcast to another shape");
    require(suits_result(map.function, type), "the result's type is wrong");
  }

  void operator()(const View& view) const {
    require_operands(1);
    require(view.source.size() == operand(0).shape.size(), "it needs one expression for each axis of its operand");
  }

  void operator()(const Reduce& reduce) const {
    require_operands(1);
    require(accepts(reduce.function, node_.type), "it is not defined for this type");
    require(node_.rank() == operand(0).rank() - (reduce.keep_axes ? 0 : std::ssize(reduce.axes)), "the rank is wrong");
  }

  void operator()(const Conv& conv) const {
    require_factors();
    const Extents& weights = operand(1).shape;
    require(conv.groups > 0 && weights[0] % conv.groups == 0, "the groups do not divide the output channels");
    require(operand(0).shape[1] % conv.groups == 0 && operand(0).shape[1] / conv.groups == weights[1],
            "the weights are for another number of input channels");
  }

  void operator()(const MatMul& /*matmul*/) const {
    require_factors();
    require(operand(0).shape.back() == operand(1).shape.end()[-2], "the inner extents differ");
  }

  void operator()(const Concat& concat) const {
    require_operands(node_.inputs.size());
    for (const ValueId input : node_.inputs) {
      Extents shape = graph_[input].shape;
      shape.at(concat.axis) = node_.shape.at(concat.axis);
      require(shape == node_.shape, "the other axes differ");
    }
  }

  void operator()(const Gather& gather) const {
    const auto open = std::ranges::count_if(gather.source, [](const auto& index) { return !index.has_value(); });
    require(open + 1 == std::ssize(node_.inputs) && gather.source.size() == operand(0).shape.size(),
            "each axis needs an expression or an index operand");
    for (size_t which = 1; which < node_.inputs.size(); ++which) {
      require(!is_float(operand(which).type), "indices must be integers");
      require(broadcast_shapes(node_.shape, operand(which).shape) == node_.shape, "the indices do not broadcast");
    }
  }

  void operator()(const Scatter& scatter) const {
    require(node_.inputs.size() == 3, "the number of operands is wrong");
    require(operand(0).type == node_.type && operand(2).type == node_.type, "the types do not match");
    require(!is_float(operand(1).type), "indices must be integers");
    require(!scatter.function || accepts(*scatter.function, node_.type), "it is not defined for this type");
    Extents shape = operand(2).shape;
    require(broadcast_shapes(shape, operand(1).shape) == shape, "the indices do not broadcast");
    require_line(scatter.axis);
    require(shape.size() == node_.shape.size(), "the ranks differ");
    shape[scatter.axis] = node_.shape[scatter.axis];
    require(shape == node_.shape, "the other axes differ");
  }

  void operator()(const Cumulative& cumulative) const {
    require_operands(1);
    require_line(cumulative.axis);
    require(accepts(cumulative.function, node_.type), "it is not defined for this type");
  }

  void operator()(const Sort& sort) const {
    require(node_.inputs.size() == 1 && node_.type == DataType::I64, "it takes one operand and gives i64");
    require_line(sort.axis);
    require(accepts(Function::Less, operand(0).type), "it is not defined for this type");
  }

  void operator()(const Forest& forest) const {
    require(node_.inputs.size() == 3 && node_.rank() == 3, "it takes three operands and gives three axes");
    for (const ValueId input : node_.inputs) require(graph_[input].rank() == 2, "the operands must be matrices");
    require(is_unsigned(operand(0).type) && operand(1).type == operand(0).type && operand(2).type == node_.type,
            "the types do not match");
    require(operand(1).shape[1] == 4 && operand(1).shape[0] >= node_.shape[1] * forest.trees, "records are missing");
  }

  void operator()(const Recurrence& recurrence) const {
    require(node_.inputs.size() == 5 && node_.rank() == 4 && operand(0).rank() == 4,
            "it takes five operands and gives four axes");
    const Extent samples = node_.shape[1];
    const Extent directions = node_.shape[2];
    const Extent hidden = node_.shape[3];
    const Extent columns = hidden * recurrence.gates;
    const std::array<Extents, 5> shapes{{{node_.shape[0] - recurrence.states(), samples, directions, columns},
                                         {directions, hidden, columns},
                                         {recurrence.states(), samples, directions, hidden},
                                         {directions, hidden},
                                         {samples}}};
    for (size_t which = 0; const Extents& shape : shapes) {
      require(operand(which).type == (which == 4 ? DataType::I64 : DataType::F32), "the types do not match");
      require(operand(which++).shape == shape, "the shapes do not match");
    }
  }

  void operator()(const Reorder& /*reorder*/) const {
    require_operands(1);
    require(operand(0).shape == node_.shape, "the shape changes");
  }

 private:
  const Node& operand(size_t which) const { return graph_[node_.inputs.at(which)]; }

  bool suits_result(Function function, DataType operands) const {
    switch (function) {
      case Function::Cast: return true;
      case Function::BitCast: return bits_of(node_.type) == bits_of(operands);
      case Function::Quantize: return !is_float(node_.type) && node_.type != DataType::Bool && size_of(node_.type) <= 2;
      default: return node_.type == (is_comparison(function) ? DataType::Bool : operands);
    }
  }

  void require_factors() const {
    require(node_.inputs.size() == 2, "the number of operands is wrong");
    require(is_byte(operand(0).type) ? is_byte(operand(1).type) : operand(0).type == operand(1).type,
            "the types do not match");
    require(node_.type == sum_type(operand(0).type), "the result's type is wrong");
  }

  /// That many operands, all of the result's type.
  void require_operands(size_t count) const {
    require(node_.inputs.size() == count, "the number of operands is wrong");
    for (const ValueId input : node_.inputs) require(graph_[input].type == node_.type, "the types do not match");
  }

  /// For the operations that work along one axis, and keep their first operand's shape.
  void require_line(int axis) const {
    require(axis >= 0 && axis < node_.rank(), "there is no such axis");
    require(operand(0).shape == node_.shape, "the shape changes");
  }

  void require(bool condition, std::string_view complaint) const {
    if (condition) return;
    std::vector<std::string> operands;
    for (const ValueId input : node_.inputs) {
      operands.push_back(fmt::format("{} {}", name_of(graph_[input].type), to_string(graph_[input].shape)));
    }
    throw ModelError("in {}({}), {}", name_of(node_.operation), fmt::join(operands, ", "), complaint);
  }

  const Graph& graph_;
  const Node& node_;
};

}  // namespace

void check_node(const Graph& graph, const Node& node) {
  element_count(node.shape);
  std::visit(NodeChecker(graph, node), node.operation);
}

void verify(const Graph& graph, std::string_view stage) {
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    try {
      if (!std::ranges::all_of(node.inputs, [&](ValueId input) { return input >= 0 && input < value; })) {
        throw ModelError("it comes before one of its inputs");
      }
      if (!node.storage.layout.fits_rank(node.shape.size())) throw ModelError("its layout is for another rank");
      check_node(graph, node);
    } catch (const ModelError& error) {
      throw std::logic_error(fmt::format("after {}, value %{} is invalid: {}", stage, value, error.what()));
    }
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const auto& [name, value] : *ports) {
      if (graph.nodes.at(value).storage != Storage{.type = graph[value].type}) {
        throw std::logic_error(fmt::format("after {}, \"{}\" is not stored as the model declares", stage, name));
      }
    }
  }
}

}  // namespace infer
