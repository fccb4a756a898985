#include "graph/print/text.hpp"

#include <fmt/format.h>

#include "graph/overloaded.hpp"

namespace infer {
namespace {

std::string text_of(Scalar value) {
  return std::visit([](auto number) { return fmt::to_string(number); }, value);
}

std::string text_of(const std::optional<Index>& index) { return index ? index->to_string() : "?"; }

template <class Indices>
std::string list_of(const Indices& indices) {
  std::string text;
  for (const auto& index : indices) text += (text.empty() ? "" : ", ") + text_of(index);
  return " [" + text + "]";
}

std::string parameters_of(const View& view) {
  std::string text = list_of(view.source);
  for (const Bound& bound : view.condition) {
    text += fmt::format(" if 0 <= {} < {}", bound.index.to_string(), formula_text(bound.extent));
  }
  return view.condition.empty() ? text : text + " else " + text_of(view.fill);
}

std::string parameters_of(const Node& node) {
  using Text = std::string;
  return std::visit(
      Overloaded{
          [&](const Constant& constant) { return node.is_literal() ? " " + text_of(constant.tensor.at(0)) : Text(); },
          [](const Iota& iota) { return " " + iota.index.to_string(); },
          [](const View& view) { return parameters_of(view); },
          [](const Reduce& reduce) { return fmt::format(" axes={}", fmt::join(reduce.axes, ",")); },
          [](const Conv& conv) {
            return fmt::format(" strides={} dilations={} pads={} spreads={} groups={}", fmt::join(conv.strides, ","),
                               fmt::join(conv.dilations, ","), fmt::join(conv.pads, ","), fmt::join(conv.spreads, ","),
                               conv.groups);
          },
          [](const Concat& concat) { return fmt::format(" axis={}", concat.axis); },
          [](const Scatter& scatter) { return fmt::format(" axis={}", scatter.axis); },
          [](const Cumulative& cumulative) { return fmt::format(" axis={}", cumulative.axis); },
          [](const Sort& sort) { return fmt::format(" axis={}{}", sort.axis, sort.descending ? " descending" : ""); },
          [](const Forest& forest) { return fmt::format(" trees={} depth={}", forest.trees, forest.depth); },
          [](const Gather& gather) { return list_of(gather.source); },
          [](const auto&) { return Text(); },
      },
      node.operation);
}

std::string remarks_on(const Node& node) {
  std::string text;
  if (!node.name.empty()) text += fmt::format(" \"{}\"", node.name);
  if (node.is_stored) {
    text += fmt::format(" stored {} {}", name_of(node.storage.type), node.storage.layout.name(node.shape.size()));
  }
  if (node.storage.place) text += " at " + node.storage.place->to_string();
  if (node.is_assembled) text += " assembled";
  if (node.moment_columns != 0) text += " with moments";
  if (!node.kernel.empty()) text += " by " + node.kernel;
  return text.empty() ? text : "  #" + text;
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string text;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    text += fmt::format("%{}: {} {} = {}", value, name_of(node.type), shape_text(node.shape), name_of(node.operation));
    for (const ValueId input : node.inputs) text += fmt::format(" %{}", input);
    text += parameters_of(node) + remarks_on(node) + "\n";
  }
  for (const Port& output : graph.outputs) text += fmt::format("output \"{}\" = %{}\n", output.name, output.value);
  return text;
}

}  // namespace infer
