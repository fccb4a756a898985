#include "passes/zero_signs.hpp"

#include <algorithm>
#include <cmath>

namespace infer {
namespace {

/// Whether the sign of a zero in this operand can change more of the result than the sign of a zero.
bool tells_zeros_apart(const Node& node, size_t operand) {
  return (node.is(Function::Divide) && operand == 1) || node.is(Function::Power) || node.is(Function::BitCast) ||
         node.is<Sort>();
}

/// A sum is -0 only if both its terms are.
bool forgets_sign(const Graph& graph, const Node& node) {
  const auto is_never_negative_zero = [&](ValueId term) {
    const auto* constant = graph[term].as<Constant>();
    return constant != nullptr && std::ranges::none_of(constant->tensor.doubles(), [](double element) {
             return element == 0 && std::signbit(element);
           });
  };
  return node.is(Function::Add) && std::ranges::any_of(node.inputs, is_never_negative_zero);
}

}  // namespace

std::vector<bool> zero_signs_matter(const Graph& graph) {
  std::vector<bool> matters(graph.size());
  for (const Port& port : graph.outputs) matters[port.value] = true;
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const Node& node = graph[value];
    const bool passes_sign_on = matters[value] && !forgets_sign(graph, node);
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      if (passes_sign_on || tells_zeros_apart(node, operand)) matters[node.inputs[operand]] = true;
    }
  }
  return matters;
}

}  // namespace infer
