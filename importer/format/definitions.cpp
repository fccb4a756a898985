#include "importer/format/definitions.hpp"

#include <queue>
#include <set>
#include <unordered_map>

#include "graph/data/strings.hpp"
#include "graph/error.hpp"
#include "graph/overloaded.hpp"

namespace infer {
namespace {

constexpr int kNoNode = -1;

/// The place of the node that defines each name; kNoNode for inputs and initializers.
std::unordered_map<std::string, int> producers_of(const GraphDefinition& graph) {
  std::unordered_map<std::string, int> producers;
  for (const PortDeclaration& input : graph.inputs) {
    if (!producers.emplace(input.name, kNoNode).second) throw ModelError("two inputs are named \"{}\"", input.name);
  }
  for (const auto& [name, tensor] : graph.initializers) producers.emplace(name, kNoNode);
  for (int place = 0; const NodeDefinition& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && !producers.emplace(name, place).second) {
        throw ModelError("node \"{}\" ({}) defines \"{}\", which is already defined", node.name, node.type, name);
      }
    }
    ++place;
  }
  return producers;
}

/// Keeps the given order wherever it can.
std::vector<NodeDefinition> in_order(std::vector<NodeDefinition> nodes, const std::vector<std::vector<int>>& readers) {
  std::vector<int> waiting(nodes.size());
  for (const std::vector<int>& list : readers) {
    for (const int reader : list) ++waiting[reader];
  }
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int place = 0; place < std::ssize(nodes); ++place) {
    if (waiting[place] == 0) ready.push(place);
  }
  std::vector<NodeDefinition> sorted;
  while (!ready.empty()) {
    const int place = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[place]));
    for (const int reader : readers[place]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (size_t place = 0; place < nodes.size(); ++place) {
    if (waiting[place] > 0) {
      throw ModelError("node \"{}\" ({}) depends on a cycle of nodes", nodes[place].name, nodes[place].type);
    }
  }
  return sorted;
}

}  // namespace

std::string_view NodeDefinition::domain() const {
  const size_t dot = type.rfind('.');
  return dot == std::string::npos ? "ai.onnx" : std::string_view(type).substr(0, dot);
}

std::vector<const GraphDefinition*> NodeDefinition::subgraphs() const {
  std::vector<const GraphDefinition*> graphs;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphDefinition>>(&attribute))
      graphs.push_back(graph->get());
  }
  return graphs;
}

std::vector<std::string> NodeDefinition::needs() const {
  std::vector<std::string> names = inputs;
  std::erase(names, "");
  for (const GraphDefinition* graph : subgraphs())
    names.insert(names.end(), graph->captures.begin(), graph->captures.end());
  return names;
}

const FunctionDefinition* ModelDefinition::function_of(const NodeDefinition& node) const {
  const auto found = functions.find({node.type, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

std::optional<Tensor> typed_list(const Attributes& attributes, std::string_view stem) {
  using List = std::optional<Tensor>;
  const Overloaded as_list{
      [](const std::vector<int64_t>& list) -> List { return Tensor::of_integers({std::ssize(list)}, list); },
      [](const std::vector<std::string>& list) -> List { return string_tensor({std::ssize(list)}, list); },
      [](const std::vector<double>& list) -> List {
        return Tensor::of_floats({std::ssize(list)}, {list.begin(), list.end()});
      },
      [](const Tensor& tensor) -> List { return tensor.reshaped({tensor.size()}); },
      [&](const auto&) -> List { throw ModelError("the attribute {} must be a list", stem); }};
  for (const char* suffix : {"_int64s", "_ints", "_strings", "_floats", "_tensor", "_as_tensor", ""}) {
    const auto found = attributes.find(std::string(stem) + suffix);
    if (found == attributes.end()) continue;
    if (List list = std::visit(as_list, found->second); list->size() != 0) return list;
  }
  return std::nullopt;
}

void link_nodes(GraphDefinition& graph) {
  const auto producers = producers_of(graph);
  std::set<std::string> captures;
  std::vector<std::vector<int>> readers(graph.nodes.size());
  for (int place = 0; place < std::ssize(graph.nodes); ++place) {
    for (const std::string& name : graph.nodes[place].needs()) {
      if (const auto found = producers.find(name); found == producers.end()) {
        captures.insert(name);
      } else if (found->second != kNoNode) {
        readers[found->second].push_back(place);
      }
    }
  }
  for (const PortDeclaration& output : graph.outputs) {
    if (!producers.contains(output.name)) captures.insert(output.name);
  }
  graph.captures.assign(captures.begin(), captures.end());
  graph.nodes = in_order(std::move(graph.nodes), readers);
}

}  // namespace infer
