#include "passes/quantization/sources.hpp"

#include <algorithm>

namespace infer {
namespace {

bool is_never_negative(const Graph& graph, ValueId value, const std::vector<bool>& known) {
  constexpr int64_t kMostInspectedElements = 4096;
  const Node& node = graph[value];
  if (!is_float(node.type)) return is_unsigned(node.type);
  if (const auto* constant = node.as<Constant>()) {
    return constant->tensor.size() <= kMostInspectedElements &&
           std::ranges::all_of(constant->tensor.doubles(), [](double number) { return number >= 0; });
  }
  if (const std::optional<ValueId> source = picked_from(graph, value)) return known[*source];
  if (node.is<Gather>()) return known[node.inputs[0]];

  const auto is_known = [&](ValueId input) { return known[input]; };
  if (!node.is<Map>()) return (node.is<Reduce>() || node.is<Concat>()) && std::ranges::all_of(node.inputs, is_known);
  switch (node.as<Map>()->function) {
    case Function::Abs:
    case Function::Exp:
    case Function::Sigmoid:
    case Function::Sqrt: return true;
    case Function::Maximum: return std::ranges::any_of(node.inputs, is_known);
    case Function::Cast:
    case Function::Add:
    case Function::Multiply:
    case Function::Divide:
    case Function::Minimum: return std::ranges::all_of(node.inputs, is_known);
    default: return false;
  }
}

}  // namespace

std::optional<ValueId> max_pooled_from(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  const Reduce* greatest = node.as<Reduce>();
  if (greatest == nullptr || greatest->function != Function::Maximum) return std::nullopt;
  const Node& taps = graph[node.inputs[0]];
  const View* windows = taps.as<View>();
  if (windows == nullptr || (!windows->condition.empty() && windows->fill != lowest(node.type))) return std::nullopt;
  const Node& source = graph[taps.inputs[0]];
  const bool keeps_channels = source.rank() == node.rank() && node.rank() > 2 && source.shape[1] == node.shape[1] &&
                              std::ranges::all_of(greatest->axes, [](int axis) { return axis >= 2; }) &&
                              windows->source[1] == coordinates_of(taps.shape)[1];
  return keeps_channels ? std::optional(taps.inputs[0]) : std::nullopt;
}

std::optional<ValueId> picked_from(const Graph& graph, ValueId value) {
  const View* view = graph[value].as<View>();
  if (view == nullptr) return max_pooled_from(graph, value);
  return view->condition.empty() || to_double(view->fill) == 0 ? std::optional(graph[value].inputs[0]) : std::nullopt;
}

std::vector<bool> never_negative_values(const Graph& graph) {
  std::vector<bool> known;
  for (ValueId value = 0; value < graph.size(); ++value) known.push_back(is_never_negative(graph, value, known));
  return known;
}

}  // namespace infer
