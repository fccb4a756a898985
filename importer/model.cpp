#include "importer/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "graph/error.hpp"
#include "importer/format/model_file.hpp"
#include "importer/operator_table.hpp"
#include "importer/scope.hpp"

namespace infer {
namespace {

using NodeVisitor = std::function<void(const NodeDefinition&)>;

void visit_nodes(const GraphDefinition& graph, const NodeVisitor& visit) {
  for (const NodeDefinition& node : graph.nodes) {
    visit(node);
    for (const GraphDefinition* subgraph : node.subgraphs()) visit_nodes(*subgraph, visit);
  }
}

void visit_nodes(const ModelDefinition& model, const NodeVisitor& visit) {
  visit_nodes(model.graph, visit);
  for (const auto& [key, function] : model.functions) visit_nodes(function.body, visit);
}

void refuse(const std::vector<UnsupportedOperator>& unsupported) {
  if (unsupported.empty()) return;
  std::string lines;
  for (const auto& [type, opset, nodes] : unsupported) {
    lines += fmt::format("\n  {} (opset {}), in node \"{}\"", type, opset, nodes.front());
    if (nodes.size() > 1) lines += fmt::format(" and {} more", nodes.size() - 1);
  }
  throw ModelError("the model uses operators that are not supported:{}", lines);
}

void bind_inputs(const GraphDefinition& graph, const std::vector<InputBinding>& bindings, Scope& scope) {
  std::map<std::string, Sequence> bound;
  for (const InputBinding& binding : bindings) {
    const auto port = std::ranges::find(graph.inputs, binding.name, &PortDeclaration::name);
    if (port == graph.inputs.end()) throw UsageError("the model has no input \"{}\"", binding.name);
    const Value input = scope.builder().input(binding.name, binding.type.value_or(port->type), binding.shape);
    bound[binding.name].push_back(binding.prepare ? binding.prepare(input) : input);
  }
  for (const PortDeclaration& port : graph.inputs) {
    const Sequence& values = bound[port.name];
    if (values.empty() && port.has_default) continue;
    if (values.empty() && port.is_optional) {
      scope.define(port.name, {});
    } else if (port.is_sequence) {
      scope.define(port.name, values);
    } else if (values.size() == 1) {
      scope.define(port.name, values.front());
    } else {
      throw UsageError("the input \"{}\" needs one tensor, but has {}", port.name, values.size());
    }
  }
}

void add_output(const std::string& name, const Scope& scope) {
  const Item* item = scope.find(name);
  if (item == nullptr) throw UsageError("the model has no tensor \"{}\"", name);
  for (const Value& value : tensors_in(*item)) scope.builder().output(name, value);
}

}  // namespace

std::vector<std::string> supported_operators() {
  std::vector<std::string> types;
  for (const Operator& row : all_operators()) types.emplace_back(row.type);
  return types;
}

Model::Model(const std::filesystem::path& path)
    : definition_(std::make_shared<const ModelDefinition>(read_model_file(path))) {}

std::vector<PortDeclaration> Model::inputs() const { return definition_->graph.inputs; }
std::vector<PortDeclaration> Model::outputs() const { return definition_->graph.outputs; }
std::map<std::string, int64_t> Model::opsets() const { return definition_->opsets; }

std::map<std::string, int64_t> Model::operator_counts() const {
  std::map<std::string, int64_t> counts;
  visit_nodes(*definition_, [&](const NodeDefinition& node) { ++counts[node.type]; });
  return counts;
}

std::vector<Origin> Model::nodes() const {
  std::vector<Origin> nodes;
  visit_nodes(*definition_, [&](const NodeDefinition& node) { nodes.push_back({node.name, node.type}); });
  return nodes;
}

void Model::require_support() const { refuse(unsupported()); }

std::vector<UnsupportedOperator> Model::unsupported() const {
  std::map<std::string, UnsupportedOperator> by_type;
  visit_nodes(*definition_, [&](const NodeDefinition& node) {
    if (definition_->function_of(node) != nullptr || find_operator(node.type) != nullptr) return;
    by_type.try_emplace(node.type, UnsupportedOperator{node.type, node.opset}).first->second.nodes.push_back(node.name);
  });
  std::vector<UnsupportedOperator> list;
  list.reserve(by_type.size());
  for (auto& [type, entry] : by_type) list.push_back(std::move(entry));
  return list;
}

Graph Model::import(const ImportRequest& request) const {
  refuse(unsupported());
  const GraphDefinition& graph = definition_->graph;
  Import import{.model = *definition_, .request = request};
  Scope scope(import);
  bind_inputs(graph, request.inputs, scope);
  scope.run(graph);
  for (const std::string& name : request.outputs) add_output(name, scope);
  if (request.outputs.empty()) {
    for (const PortDeclaration& port : graph.outputs) add_output(port.name, scope);
  }
  return request.staging != nullptr ? std::move(import.builder.graph()) : std::move(import.builder).finish();
}

}  // namespace infer
