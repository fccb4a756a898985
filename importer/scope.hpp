#pragma once

#include <string>
#include <unordered_map>

#include "importer/onnx_node.hpp"

namespace infer {

/// One visit to an ONNX graph or function: lowers its nodes in order, and knows what each of its names holds.
class Scope {
 public:
  /// For the model's main graph. The arguments outlive the scope.
  Scope(const ModelDefinition& model, Builder& builder) : model_(model), builder_(builder) {}

  void define(const std::string& name, Item item) { items_.insert_or_assign(name, std::move(item)); }
  /// Looks in the scopes around this one too. Null if nothing has the name.
  const Item* find(const std::string& name) const;
  /// Lowers a graph whose inputs are defined, and gives its outputs.
  Items run(const GraphDefinition& graph);

  // For the nodes.
  Builder& builder() const { return builder_; }
  Tensor read(Value value) const;
  Items run_subgraph(const GraphDefinition& graph, const Items& arguments) const;

 private:
  Scope nested(const Scope* outer, const Attributes* caller_attributes) const;
  const Item& look_up(const std::string& name) const;
  /// The node's attributes, with its references to the caller's replaced.
  Attributes attributes_of(const NodeDefinition& node) const;
  Items call(const FunctionDefinition& function, Attributes attributes, const Items& arguments) const;
  void lower(const NodeDefinition& node);

  const ModelDefinition& model_;
  Builder& builder_;
  const Scope* outer_ = nullptr;
  const Attributes* caller_attributes_ = nullptr;  ///< Inside a function, those of the node that called it.
  int depth_ = 0;
  std::unordered_map<std::string, Item> items_;
};

}  // namespace infer
