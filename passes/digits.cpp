// Floats that are rounded to whole numbers are mostly coordinates, whose fraction weighs two pixels. A half has none
// left from 1,024 on.
//
// An oscillator's angle is a running sum, of which likewise only the last turn counts. The phase of a spectrum is the
// arc tangent of a quotient of two sums. In a quiet band both nearly cancel, and in halves they may do so exactly.

#include "passes/digits.hpp"

#include <algorithm>

namespace infer {
namespace {

constexpr int64_t kDeepestGeometry = 4;

bool rounds(const Node& node) {
  using enum Function;
  return node.is(Floor) || node.is(Round) || node.is(Remainder) ||
         (node.is(Cast) && !is_float(node.type) && node.type != DataType::Bool);
}

/// Whether its operands may be halves although its result may not.
bool is_source(const Node& node) {
  // A whole tensor's least and greatest values give its zero point.
  const Reduce* reduce = node.as<Reduce>();
  return node.is_product() || node.is<Recurrence>() || (reduce != nullptr && reduce->function != Function::Add);
}

/// The sines and cosines of what a running sum has given since the last layer.
std::vector<bool> oscillators(const Graph& graph) {
  std::vector<bool> runs(graph.size());
  std::vector<bool> oscillates(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (!is_float(node.type) || is_source(node)) continue;
    const bool follows = std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return runs[input]; });
    oscillates[value] = follows && (node.is(Function::Sin) || node.is(Function::Cos));
    runs[value] = node.is<Cumulative>() || (follows && !oscillates[value]);
  }
  return oscillates;
}

}  // namespace

bool is_shallow_product(const Graph& graph, const Node& node) {
  return node.is<MatMul>() && graph[node.inputs[0]].shape.back().typical() <= kDeepestGeometry;
}

std::vector<Digits> needed_digits(const Graph& graph) {
  std::vector<Digits> needs(graph.size(), Digits::Nowhere);
  const std::vector<bool> oscillates = oscillators(graph);
  std::vector<bool> leads_to_phase(graph.size());
  for (ValueId value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    const bool is_needed = needs[value] != Digits::Nowhere;
    if (is_needed && node.is_product() && (leads_to_phase[value] || is_shallow_product(graph, node)))
      needs[value] = Digits::InFactors;
    const bool is_phase = node.is(Function::Atan) && graph[node.inputs[0]].is(Function::Divide);
    const bool passes_on = needs[value] == Digits::InFactors || (is_needed && !is_source(node));
    if (!passes_on && !is_phase && !oscillates[value] && !rounds(node)) continue;
    for (const ValueId input : node.inputs) {
      if (!is_float(graph[input].type)) continue;
      needs[input] = Digits::InStorage;
      if (is_phase || (leads_to_phase[value] && !node.is_product())) leads_to_phase[input] = true;
    }
  }
  return needs;
}

}  // namespace infer
