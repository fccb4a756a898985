#pragma once

#include <string>
#include <unordered_map>

#include "importer/onnx_node.hpp"

namespace infer {

/// What all the scopes of one import share.
struct Import {
  const ModelDefinition& model;
  const ImportRequest& request;
  Builder builder;
  std::unordered_map<ValueId, Tensor> reads;
  std::unordered_map<ValueId, Extents> size_reads;
  int64_t nodes = 0;  ///< Lowered so far.
  int64_t seeds = 0;  ///< Handed out so far.
};

/// One visit to an ONNX graph or function: lowers its nodes in order, and knows what each of its names holds.
class Scope {
 public:
  /// For the model's main graph.
  explicit Scope(Import& import) : import_(import) {}

  void define(const std::string& name, Item item);
  /// Looks in the scopes around this one too. Null if nothing has the name.
  const Item* find(const std::string& name) const;
  /// Lowers a graph whose inputs are defined, and gives its outputs.
  Items run(const GraphDefinition& graph);

  // For the nodes.
  Builder& builder() const { return import_.builder; }
  /// Throws a ModelError once the model has grown past its limit.
  void count_nodes(int64_t count) const;
  Tensor read(Value value) const;
  Extents read_sizes(Value value) const;
  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step) const;
  Value decode_image(Value bytes) const;
  bool should_unroll(Extent steps) const;
  std::optional<std::vector<Value>> repeat(const Repetition& repetition) const;
  Extent reopened(Extent extent) const { return staging().reopened(extent); }
  std::vector<Value> reopened(const std::vector<Value>& values, const std::vector<Value>& earlier) const {
    return staging().reopened(values, earlier, live_values());
  }
  int64_t new_seed() const { return ++import_.seeds; }
  Items run_subgraph(const GraphDefinition& graph, const Items& arguments) const;

 private:
  Scope nested(const Scope* outer, const Attributes* caller_attributes) const;
  const Item& look_up(const std::string& name) const;
  /// The node's attributes, with its references to the caller's replaced.
  Attributes attributes_of(const NodeDefinition& node) const;
  Items call(const FunctionDefinition& function, Attributes attributes, const Items& arguments) const;
  void lower(const NodeDefinition& node);
  Staging& staging() const;
  /// The values that the nodes still to come read, here and in the scopes that wait for this one.
  std::vector<ValueId> live_values() const;

  Import& import_;
  const Scope* parent_ = nullptr;  ///< The scope whose node led here.
  const Scope* outer_ = nullptr;   ///< The same, unless this is a function, which sees no names but its own.
  const Attributes* caller_attributes_ = nullptr;  ///< Inside a function, those of the node that called it.
  int depth_ = 0;
  const GraphDefinition* graph_ = nullptr;
  size_t current_ = 0;  ///< The place of the node that is being lowered.
  std::unordered_map<std::string, Item> items_;
};

}  // namespace infer
