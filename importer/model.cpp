#include "importer/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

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

/// Why a node cannot be run, as in UnsupportedOperator. Nothing if it can.
std::optional<std::string> reason_to_refuse(const NodeDefinition& node) {
  if (const Operator* row = find_operator(node.type)) {
    const std::vector<std::string> objections = review(node, node.attributes, row->signature).objections;
    return objections.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(objections, ", and ")));
  }
  // The file does not record the size of the blocks in which these operators' weights lie.
  if (node.type.starts_with("com.microsoft.nchwc."))
    return "ONNX Runtime saved it for one kind of processor. Optimise at the level ORT_ENABLE_EXTENDED instead";
  return "";
}

void refuse(const std::vector<UnsupportedOperator>& unsupported) {
  if (unsupported.empty()) return;
  std::string lines;
  for (const auto& [type, opset, nodes, reason] : unsupported) {
    lines += fmt::format("\n  {} (opset {}), in node \"{}\"", type, opset, nodes.front());
    if (nodes.size() > 1) lines += fmt::format(" and {} more", nodes.size() - 1);
    if (!reason.empty()) lines += ": " + reason;
  }
  throw ModelError("the model uses operators that are not supported:{}", lines);
}

void bind_inputs(const GraphDefinition& graph, const std::vector<InputBinding>& bindings, Scope& scope) {
  std::map<std::string, Sequence> bound;
  for (const InputBinding& binding : bindings) {
    const auto port = std::ranges::find(graph.inputs, binding.name, &PortDeclaration::name);
    if (port == graph.inputs.end()) throw UsageError("the model has no input \"{}\"", binding.name);
    const DataType declared = port->key_type && bound[binding.name].empty() ? *port->key_type : port->type;
    const Value input = scope.builder().input(binding.name, binding.type.value_or(declared), binding.shape);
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

/// The keys of the ZipMap that gives a tensor, if one does.
std::optional<Tensor> map_keys_of(const GraphDefinition& graph, std::string name) {
  for (const NodeDefinition& node : std::views::reverse(graph.nodes)) {
    if (node.inputs.empty() || node.outputs.empty() || node.outputs[0] != name) continue;
    if (node.type == "ai.onnx.ml.ZipMap") return typed_list(node.attributes, "classlabels");
    if (node.type != "Identity") break;
    name = node.inputs[0];
  }
  return std::nullopt;
}

void add_output(const std::string& name, const ImportRequest& request, const Scope& scope) {
  const Item* item = scope.find(name);
  if (item == nullptr) throw UsageError("the model has no tensor \"{}\"", name);
  for (const Value& value : tensors_in(*item)) {
    scope.builder().output(name, request.conclude ? request.conclude(name, value) : value);
  }
}

}  // namespace

std::vector<std::string> supported_operators() {
  std::vector<std::string> types;
  for (const Operator& row : all_operators()) types.emplace_back(row.type);
  return types;
}

Model::Model(const std::filesystem::path& path)
    : definition_(std::make_shared<const ModelDefinition>(read_model_file(path))) {}

Model::Model(std::span<const std::byte> bytes)
    : definition_(std::make_shared<const ModelDefinition>(read_model_bytes(bytes))) {}

const ModelMetadata& Model::metadata() const { return definition_->metadata; }
const std::vector<std::filesystem::path>& Model::files() const { return definition_->files; }

int64_t Model::weight_bytes(int64_t float_bytes) const {
  int64_t bytes = 0;
  const auto add = [&](const GraphDefinition& graph) {
    for (const auto& [name, tensor] : graph.initializers) {
      const int64_t own = std::ssize(tensor.bytes());
      bytes += tensor.type() == DataType::F32 ? std::min(own, tensor.size() * float_bytes) : own;
    }
  };
  add(definition_->graph);
  visit_nodes(*definition_, [&](const NodeDefinition& node) {
    for (const GraphDefinition* subgraph : node.subgraphs()) add(*subgraph);
  });
  return bytes;
}

bool Model::has_tensor(const std::string& name) const {
  const GraphDefinition& graph = definition_->graph;
  const auto gives_it = [&](const NodeDefinition& node) { return std::ranges::count(node.outputs, name) != 0; };
  return graph.initializers.contains(name) || std::ranges::count(graph.inputs, name, &PortDeclaration::name) != 0 ||
         std::ranges::any_of(graph.nodes, gives_it);
}

std::vector<PortDeclaration> Model::inputs() const { return definition_->graph.inputs; }

std::vector<PortDeclaration> Model::outputs() const {
  std::vector<PortDeclaration> ports = definition_->graph.outputs;
  for (PortDeclaration& port : ports) {
    port.map_keys = map_keys_of(definition_->graph, port.name);
    if (port.map_keys) port.shape = std::vector<Dimension>{{}, {.extent = port.map_keys->size()}};
  }
  return ports;
}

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
  std::map<std::pair<std::string, std::string>, UnsupportedOperator> by_cause;
  visit_nodes(*definition_, [&](const NodeDefinition& node) {
    if (definition_->function_of(node) != nullptr) return;
    if (const std::optional<std::string> reason = reason_to_refuse(node)) {
      const UnsupportedOperator entry{.type = node.type, .opset = node.opset, .reason = *reason};
      by_cause.try_emplace({node.type, *reason}, entry).first->second.nodes.push_back(node.name);
    }
  });
  std::vector<UnsupportedOperator> list;
  list.reserve(by_cause.size());
  for (auto& [cause, entry] : by_cause) list.push_back(std::move(entry));
  return list;
}

std::vector<std::string> Model::warnings() const {
  std::set<std::string> lines;
  visit_nodes(*definition_, [&](const NodeDefinition& node) {
    const Operator* row = find_operator(node.type);
    if (row == nullptr || definition_->function_of(node) != nullptr) return;
    if (const int64_t newest = newest_known_opset(node.domain()); node.opset > newest) {
      lines.insert(fmt::format("opset {} of {} is newer than the known ones, so its operators are run as in opset {}",
                               node.opset, node.domain(), newest));
    }
    for (const std::string& name : review(node, node.attributes, row->signature).ignored)
      lines.insert(fmt::format("{} has no attribute \"{}\", so that is ignored", node.type, name));
  });
  return {lines.begin(), lines.end()};
}

Graph Model::import(const ImportRequest& request) const {
  refuse(unsupported());
  for (const MappedFile& file : definition_->mapped) file.require_unchanged();
  const GraphDefinition& graph = definition_->graph;
  Import import{.model = *definition_, .request = request};
  Scope scope(import);
  bind_inputs(graph, request.inputs, scope);
  scope.run(graph);
  for (const std::string& name : request.outputs) add_output(name, request, scope);
  if (request.outputs.empty()) {
    for (const PortDeclaration& port : graph.outputs) add_output(port.name, request, scope);
  }
  return request.staging != nullptr ? std::move(import.builder.graph()) : std::move(import.builder).finish();
}

}  // namespace infer
