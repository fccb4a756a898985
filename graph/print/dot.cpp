#include "graph/print/dot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "graph/analysis/region.hpp"

namespace infer {
namespace {

constexpr size_t kMostListedNodes = 12;

/// Text for an HTML-like label, in which Graphviz reads both entities and backslash escapes.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\\': result += "\\\\"; break;
      default: result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return result;
}

bool is_fused(const Graph& graph) {
  return std::ranges::any_of(graph.outputs, [&](const Port& output) { return graph[output.value].is_stored; });
}

std::vector<Region> boxes_of(const Graph& graph) {
  std::vector<Region> boxes;
  if (is_fused(graph)) {
    for (const ValueId root : layers_of(graph)) boxes.push_back(region_of(graph, root));
    return boxes;
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.is_constant || node.is<Input>()) continue;
    Region& box = boxes.emplace_back(Region{.root = value, .members = {value}, .inputs = node.inputs});
    if (node.is_product()) box.products = {value};
    if (node.is<Reduce>()) box.reductions = {value};
  }
  return boxes;
}

std::string title_of(const Graph& graph, const Region& box) {
  if (!box.products.empty()) {
    const Node& product = graph[box.products.front()];
    return name_of(product.operation) + " by " + to_string(graph[product.inputs[1]].shape);
  }
  if (box.members.size() == 1 || graph[box.root].is<Reorder>()) return name_of(graph[box.root].operation);
  return box.reductions.empty() ? "elementwise" : "reduction";
}

std::string colour_of_work(const Graph& graph, const Region& box) {
  if (!box.products.empty()) return is_float(graph[box.products.front()].type) ? "#d6e6fb" : "#e6d8f7";
  if (graph[box.root].is<Reorder>()) return "#fde3c0";
  return box.reductions.empty() ? "#f1f1f1" : "#d9f0d9";
}

std::string label_of(const Graph& graph, const Region& box, const std::string& time) {
  constexpr std::string_view kEndOfLine = "<br align=\"left\"/>";
  std::string label = fmt::format("<b>{}</b>{}{}", title_of(graph, box), time, kEndOfLine);
  const std::vector<Origin> origins = origins_of(graph, box);
  for (size_t which = 0; which < std::min(origins.size(), kMostListedNodes); ++which) {
    label += fmt::format("{} <font color=\"#555555\"> {}</font>{}", escaped(origins[which].operator_type),
                         escaped(origins[which].name), kEndOfLine);
  }
  if (origins.size() > kMostListedNodes) {
    label += fmt::format("and {} more{}", origins.size() - kMostListedNodes, kEndOfLine);
  }
  const std::string kernel = graph[box.root].is_assembled ? "written in place" : graph[box.root].kernel;
  return kernel.empty() ? label : label + fmt::format("<i>{}</i>{}", escaped(kernel), kEndOfLine);
}

std::string edge(const Graph& graph, ValueId from, const std::string& to) {
  const Node& node = graph[from];
  const bool has_layout = node.is_stored && node.rank() > 1;
  return fmt::format("  v{} -> {} [label=\" {} {}{} \"];\n", from, to,
                     name_of(node.is_stored ? node.storage.type : node.type), to_string(node.shape),
                     has_layout ? " " + node.storage.layout.name(node.shape.size()) : "");
}

std::string port(const std::string& identifier, const std::string& name) {
  return fmt::format("  {} [shape=ellipse, fillcolor=white, label=< {} >];\n", identifier, escaped(name));
}

}  // namespace

std::vector<ValueId> layers_of(const Graph& graph) {
  std::vector<ValueId> roots;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.is_stored && !node.is_constant && !node.is<Input>()) roots.push_back(value);
  }
  return roots;
}

std::string to_dot(const Graph& graph, const std::map<ValueId, double>& milliseconds) {
  std::string dot =
      "digraph model {\n"
      "  ranksep=0.3;\n"
      "  node [shape=box, style=\"rounded,filled\", color=\"#888888\", fontname=Helvetica, fontsize=11];\n"
      "  edge [color=\"#888888\", fontcolor=\"#555555\", fontname=Helvetica, fontsize=9];\n";
  for (const Port& input : graph.inputs) dot += port(fmt::format("v{}", input.value), input.name);

  double longest = 1e-9;
  for (const auto& [root, time] : milliseconds) longest = std::max(longest, time);
  for (const Region& box : boxes_of(graph)) {
    const auto time = milliseconds.find(box.root);
    const bool is_timed = time != milliseconds.end();
    // As hue, saturation and value: from white to red.
    const std::string colour =
        is_timed ? fmt::format("0.02 {:.2f} 1", 0.7 * time->second / longest) : colour_of_work(graph, box);
    dot += fmt::format("  v{} [fillcolor=\"{}\", label=<{}>];\n", box.root, colour,
                       label_of(graph, box, is_timed ? fmt::format("  {:.3f} ms", time->second) : ""));
    for (const ValueId input : box.inputs) {
      if (!graph[input].is_constant) dot += edge(graph, input, fmt::format("v{}", box.root));
    }
  }

  for (size_t which = 0; const Port& output : graph.outputs) {
    const std::string identifier = fmt::format("output{}", which++);
    dot += port(identifier, output.name);
    if (!graph[output.value].is_constant) dot += edge(graph, output.value, identifier);
  }
  return dot + "}\n";
}

}  // namespace infer
