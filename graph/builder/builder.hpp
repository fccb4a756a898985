#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

class Builder;

/// A value in a graph that is being built. Cheap to copy; valid while its builder lives.
class Value {
 public:
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  /// The reference lasts only until the next node is added.
  const Node& node() const;
  Value input(size_t which) const { return {*builder_, node().inputs.at(which)}; }

  DataType type() const { return node().type; }
  Shape shape() const { return node().shape; }
  int rank() const { return node().rank(); }
  /// A negative axis counts from the end.
  int64_t extent(int axis) const { return node().shape.at(axis < 0 ? axis + rank() : axis); }
  int64_t size() const { return element_count(node().shape); }

  /// Its elements, computed on the host, unless it depends on an input.
  std::optional<Tensor> constant() const;

  bool operator==(const Value&) const = default;

 private:
  Builder* builder_;
  ValueId id_;
};

/// Appends nodes to a graph. Operations on small constants fold at once; larger ones stay expressions, which the
/// device evaluates at load. builder/expressions.hpp has the functions that work out each operation's result.
class Builder {
 public:
  Builder() = default;
  /// Continues a graph.
  explicit Builder(Graph graph) : graph_(std::move(graph)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Value input(std::string name, DataType type, Shape shape);
  void output(std::string name, Value value);
  Value constant(Tensor tensor);
  Value scalar(DataType type, Scalar value) { return constant(Tensor::scalar(type, value)); }

  /// Throws a ModelError unless the operands suit the operation and its result.
  Value add(Operation operation, const std::vector<Value>& inputs, DataType type, Shape shape);
  /// Appends a node as it is.
  Value append(Node node);

  /// Registers a node of the model, from which all that is added next comes.
  void begin_origin(Origin origin);
  void set_origins(std::vector<int> origins) { origins_ = std::move(origins); }

  Graph& graph() { return graph_; }
  /// The graph, without its dead nodes.
  Graph finish() &&;

 private:
  void fold_if_cheap(ValueId value);

  Graph graph_;
  std::vector<int> origins_;
  int64_t folding_steps_ = 0;
};

}  // namespace infer
