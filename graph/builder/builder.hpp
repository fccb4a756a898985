#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/analysis/size_arithmetic.hpp"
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
  Extents shape() const { return node().shape; }
  int rank() const { return node().rank(); }
  /// A negative axis counts from the end.
  Extent extent(int axis) const { return node().shape.at(axis < 0 ? axis + rank() : axis); }
  Extent size() const { return element_count(node().shape); }

  /// Its elements, computed on the host, unless it depends on an input.
  std::optional<Tensor> constant() const;
  /// Its elements, if they are a few whole numbers that are constant or follow from open extents.
  std::optional<Extents> sizes() const;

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

  Value input(std::string name, DataType type, Extents shape);
  void output(std::string name, Value value);
  Value constant(Tensor tensor);
  Value scalar(DataType type, Scalar value) { return constant(Tensor::scalar(type, value)); }
  /// A scalar that may be open.
  Value size(DataType type, Extent extent);
  /// An i64 vector whose elements may be open.
  Value sizes(const Extents& extents);

  /// Throws a ModelError unless the operands suit the operation and its result.
  Value add(Operation operation, const std::vector<Value>& inputs, DataType type, Extents shape);
  /// Appends a node as it is.
  Value append(Node node);
  /// The same, but folds it if it can.
  Value append_folded(Node node);

  /// Registers a node of the model, from which all that is added next comes.
  void begin_origin(Origin origin);
  void set_origins(std::vector<int> origins) { origins_ = std::move(origins); }

  /// A run of neighbours along one axis. Its view may have merged with the whole's, and no longer show that.
  struct Slice {
    ValueId whole;
    int axis;
    Extent start;
  };
  std::map<ValueId, Slice>& slices() { return slices_; }

  Graph& graph() { return graph_; }
  /// The graph, without its dead nodes.
  Graph finish() &&;

 private:
  friend class Value;

  void fold_if_cheap(ValueId value);
  void follow_sizes(ValueId value);

  Graph graph_;
  std::vector<int> origins_;
  int64_t folding_steps_ = 0;
  KnownSizes known_sizes_;
  std::map<ValueId, Slice> slices_;
};

}  // namespace infer
