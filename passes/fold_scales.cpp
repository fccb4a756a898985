// Factors move into the weights only while their product is moderate, since the weights may become halves, and terms
// are added up only if both are moderate. Whatever is not stays in the epilogue, in the model's order.

#include <optional>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// A value of the form `product + bias`, where the weights and the bias are constant.
struct Affine {
  Value product;
  std::optional<Value> bias;
  std::optional<Value> factor;  ///< All that the weights have taken in.
  std::vector<int> origins;
};

int column_axis(Value product) { return product.node().is<Conv>() ? 1 : product.rank() - 1; }

/// Whether `operand` is data that varies along a product's output channels at most.
bool is_per_channel(Value operand, Value product) {
  if (!operand.node().is<Constant>() || operand.rank() > product.rank()) return false;
  const int axis = column_axis(product) - (product.rank() - operand.rank());
  return operand.size() == (axis < 0 ? Extent(1) : operand.extent(axis));
}

Value with_scaled_weights(Value product, Value factors) {
  const Value weights = product.input(1);
  Shape shape(weights.rank(), 1);
  (product.node().is<Conv>() ? shape.front() : shape.back()) = factors.size();
  const Value result = with_input(product, 1, weights * reshape(factors, shape));
  result.builder().graph()[result.id()].name.clear();
  return result;
}

class ScaleFolder {
 public:
  explicit ScaleFolder(const Graph& graph) : graph_(graph), uses_(graph), forms_(graph.size()) {}

  Value operator()(Value copy, ValueId original) {
    const Node& node = graph_[original];
    if (node.is_product() && node.type == DataType::F32 && graph_[node.inputs[1]].is_constant) {
      forms_[original] = Affine{.product = copy};
    }
    if (!node.is(Function::Add) && !node.is(Function::Multiply)) return copy;
    const ValueId source = node.inputs[0];
    const std::optional<Affine>& form = forms_[source];
    if (!form || !uses_.is_single(source) || graph_[source].shape != node.shape ||
        !is_per_channel(copy.input(1), form->product) || !can_absorb(*form, node, copy.input(1))) {
      return copy;
    }
    return value_of(forms_[original].emplace(absorb(*form, node, copy.input(1))));
  }

 private:
  static bool can_absorb(const Affine& form, const Node& node, Value operand) {
    if (node.is(Function::Add)) return !form.bias || (is_moderate_term(*form.bias) && is_moderate_term(operand));
    return is_moderate_factor(form.factor ? *form.factor * operand : operand);
  }

  static Affine absorb(Affine form, const Node& node, Value operand) {
    form.origins = merge_origins(form.origins, node.origins);
    if (node.is(Function::Add)) {
      form.bias = form.bias ? *form.bias + operand : operand;
    } else {
      form.product = with_scaled_weights(form.product, operand);
      form.factor = form.factor ? *form.factor * operand : operand;
      if (form.bias) form.bias = *form.bias * operand;
    }
    return form;
  }

  static Value value_of(const Affine& form) {
    return with_origins(form.bias ? form.product + *form.bias : form.product, form.origins);
  }

  const Graph& graph_;
  Uses uses_;
  std::vector<std::optional<Affine>> forms_;
};

}  // namespace

Graph fold_scales(const Graph& graph) { return rewrite(graph, ScaleFolder(graph)); }

}  // namespace infer
